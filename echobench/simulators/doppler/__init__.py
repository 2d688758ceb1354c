"""What a Doppler radar sees: people and animals on the move, at sites with their own clutter."""

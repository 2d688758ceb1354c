"""What the doppler rig sees."""

"""What a time-of-flight camera sees: panels of different materials in front of a wall."""

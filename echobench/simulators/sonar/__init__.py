"""What the sonar rig sees."""

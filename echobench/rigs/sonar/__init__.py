"""The sonar rig."""

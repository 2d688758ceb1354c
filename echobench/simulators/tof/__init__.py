"""What the tof rig sees."""

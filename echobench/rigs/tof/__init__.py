"""The tof rig."""

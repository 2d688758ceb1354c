"""The doppler rig."""

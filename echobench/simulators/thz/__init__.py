"""What a THz transceiver sees: `settings.Scene` describes it, and `world.World` echoes it."""

"""What the commands and the window do, free of any rig."""

"""What is worked out frequency by frequency: dielectric slabs, and the beam between two modules."""

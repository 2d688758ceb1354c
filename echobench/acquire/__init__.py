"""Plans, paths, benches, the engine and the run file, free of any rig."""

"""Each rig joins its plan, measuring step and analysis."""

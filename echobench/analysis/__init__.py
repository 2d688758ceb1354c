"""From a run to what is in it, for any rig: images, detections, labels, live or afterwards."""

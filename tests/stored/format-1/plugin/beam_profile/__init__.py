"""Maps a beam with a detector on the stages."""

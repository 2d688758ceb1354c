"""Device protocols, one driver per instrument family, links and transcripts."""

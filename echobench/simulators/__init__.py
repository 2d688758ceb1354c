"""Wire servers, and the physics of what the instruments see."""

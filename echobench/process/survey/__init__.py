"""What a few long sweeps say of a scene, and how short a sweep it allows."""

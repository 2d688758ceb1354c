"""The permittivity and the loss of a slab of known thickness, from its echoes or through it."""

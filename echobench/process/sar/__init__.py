"""Synthetic-aperture imaging. Each name loads its module, and so Numba or SciPy, on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

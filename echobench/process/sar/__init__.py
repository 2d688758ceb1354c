"""Synthetic-aperture imaging. Each name loads its module, and so Numba or SciPy, on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from echobench.process.sar.imaging import SweepReducer, form_image, resolve_settings
    from echobench.process.sar.reconstruction import reconstruct
    from echobench.process.sar.sampling import alias_free_angle, resolution, unambiguous_range
    from echobench.process.sar.scan import Sweeps
    from echobench.process.sar.settings import ImageSettings
    from echobench.process.sar.volume import Peak, Volume

_MODULES = {
    "ImageSettings": "settings",
    "Peak": "volume",
    "SweepReducer": "imaging",
    "Sweeps": "scan",
    "Volume": "volume",
    "alias_free_angle": "sampling",
    "form_image": "imaging",
    "reconstruct": "reconstruction",
    "resolution": "sampling",
    "resolve_settings": "imaging",
    "unambiguous_range": "sampling",
}
__all__ = [
    "ImageSettings",
    "Peak",
    "SweepReducer",
    "Sweeps",
    "Volume",
    "alias_free_angle",
    "form_image",
    "reconstruct",
    "resolution",
    "resolve_settings",
    "unambiguous_range",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

"""Whether a window can open here. Qt itself would abort the process if not."""

import ctypes
import os
import subprocess
import sys

PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}
"""The libraries that Qt loads on Linux, and the Debian and Ubuntu packages that hold them."""
PROBE = "from PySide6.QtGui import QGuiApplication; QGuiApplication([])"


def has_screen() -> bool:
    """Whether a window would be seen by anyone."""
    if platform := os.environ.get("QT_QPA_PLATFORM"):
        return not platform.startswith(("offscreen", "minimal"))
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def obstacle() -> str:
    """Why no window can open, and what to do about it; or else ""."""
    if not (has_screen() or os.environ.get("QT_QPA_PLATFORM")):
        return "there is no display: log in on the desktop, or with `ssh -X`"
    if sys.platform == "linux":
        trial = subprocess.run(
            [sys.executable, "-P", "-c", PROBE], capture_output=True, text=True, errors="replace"
        )
        if trial.returncode:
            return _missing_libraries() or _qt_complaint(trial.stderr)
    return ""


def _missing_libraries() -> str:
    missing = {}
    for library, package in PACKAGES.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing[library] = package
    if not missing:
        return ""
    return (
        f"the window needs {', '.join(missing)}. "
        f"On Debian or Ubuntu: sudo apt install {' '.join(missing.values())}"
    )


def _qt_complaint(output: str) -> str:
    lines = output.strip().splitlines() or ["no reason given"]
    cause = lines[-1] if lines[0].startswith("Traceback") else lines[0]
    return f"Qt cannot open a window ({cause}): check DISPLAY and QT_QPA_PLATFORM"

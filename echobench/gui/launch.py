"""Whether a window can open here. Qt itself would abort the process if not."""

import ctypes
import os
import subprocess
import sys

LIBRARIES = """
    libEGL.so.1 libGL.so.1 libglib-2.0.so.0 libdbus-1.so.3 libfontconfig.so.1 libxkbcommon.so.0
    libxkbcommon-x11.so.0 libX11-xcb.so.1 libxcb-cursor.so.0 libxcb-icccm.so.4 libxcb-image.so.0
    libxcb-keysyms.so.1 libxcb-randr.so.0 libxcb-render.so.0 libxcb-render-util.so.0
    libxcb-shape.so.0 libxcb-shm.so.0 libxcb-sync.so.1 libxcb-util.so.1 libxcb-xfixes.so.0
    libxcb-xkb.so.1
"""
"""Those that Qt loads on Linux."""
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
        probe = [sys.executable, "-P", "-c", PROBE]
        trial = subprocess.run(probe, capture_output=True, text=True, errors="replace")
        if trial.returncode:
            return _missing_libraries() or _qt_complaint(trial.stderr)
    return ""


def _missing_libraries() -> str:
    missing = []
    for library in LIBRARIES.split():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(library)
    advice = f"On Debian or Ubuntu: sudo apt install {' '.join(map(_package, missing))}"
    return f"the window needs {', '.join(missing)}. {advice}" if missing else ""


def _package(library: str) -> str:
    """Debian names it after the library and its version. GLib's has one hyphen fewer."""
    name, version = library.lower().replace("glib-", "glib").split(".so.")
    return f"{name}-{version}" if name[-1].isdigit() else name + version


def _qt_complaint(output: str) -> str:
    lines = output.strip().splitlines() or ["no reason given"]
    cause = lines[-1] if lines[0].startswith("Traceback") else lines[0]
    return f"Qt cannot open a window ({cause}): check DISPLAY and QT_QPA_PLATFORM"

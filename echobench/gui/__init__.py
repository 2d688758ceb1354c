"""The lab window: a thin layer over workflows. Only `launch` may be imported without Qt."""

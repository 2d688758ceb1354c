"""Stop-and-go scans with waves. Everything the commands do is a name here.

The names are listed in __init__.pyi, where editors see them. Each is imported on first use, so that
`import echobench` stays quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

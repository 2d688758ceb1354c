"""Sphinx's settings. To build the manual: sphinx-build -W docs build/manual"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "echobench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "generate"]
html_theme = "furo"
html_title = "echobench manual"
html_show_copyright = False

myst_heading_anchors = 3
smartquotes = False  # It would print --range with a dash.
default_role = "code"  # Docstrings put names in single backticks, as Markdown does.
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # The types of NumPy's arrays would fill the page.
add_module_names = False

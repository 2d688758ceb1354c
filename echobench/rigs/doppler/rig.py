from pathlib import Path
from types import SimpleNamespace

RIG = SimpleNamespace(files=Path(__file__).parent)

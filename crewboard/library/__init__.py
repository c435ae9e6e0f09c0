"""The built-in library: inside this package in a wheel, at the top of the tree in a checkout."""

from pathlib import Path

_HERE = Path(__file__).parent
ROOT = _HERE if (_HERE / "crews").is_dir() else _HERE.parent.parent
__path__ = [str(ROOT)]

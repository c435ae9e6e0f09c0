"""Loads crewboard's hooks as Python starts, and then the module of the same name that this one shadows."""

import importlib
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

if "CREW_PROBE" in os.environ and sys.version_info[:2] > (3, 7):
    importlib.import_module("crew_probe.startup").install()

_others = [entry for entry in sys.path if os.path.realpath(f"{entry}/sitecustomize.py") != os.path.realpath(__file__)]
_shadowed = PathFinder.find_spec("sitecustomize", _others)
if _shadowed and _shadowed.loader:
    _shadowed.loader.exec_module(module_from_spec(_shadowed))

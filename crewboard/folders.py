"""Where crewboard keeps things outside a run's folder."""

import os
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    """Return the folder of the user's settings, and the crews that they trust."""
    return Path(os.environ.get("CREW_HOME") or platformdirs.user_config_dir("crewboard"))


def data_folder() -> Path:
    """Return the folder of long-term memory, and of what was learned about endpoints."""
    return Path(os.environ.get("CREW_HOME") or platformdirs.user_data_dir("crewboard"))


def cache_folder() -> Path:
    """Return the folder of what can be fetched or built again: models and package environments."""
    return Path(os.environ.get("CREW_CACHE") or platformdirs.user_cache_dir("crewboard"))

"""Where the program keeps its own files."""

from pathlib import Path

import platformdirs

APP_NAME = "hbb2obb-review"
STORE_FOLDER = ".hbb2obb-review"


def cache_dir() -> Path:
    return platformdirs.user_cache_path(APP_NAME, appauthor=False)


def config_dir() -> Path:
    return platformdirs.user_config_path(APP_NAME, appauthor=False)


def data_dir() -> Path:
    return platformdirs.user_data_path(APP_NAME, appauthor=False)


def log_file() -> Path:
    return platformdirs.user_log_path(APP_NAME, appauthor=False) / f"{APP_NAME}.log"


def bundled(relative: str) -> Path:
    """A shipped file such as `models/demo.pt`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "_bundled" / relative
    return installed if installed.exists() else package.parent / relative

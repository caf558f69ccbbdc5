"""Where the program keeps its own files."""

import hashlib
import os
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


def side_folder(root: Path) -> Path:
    """The store's place in the user's data folder, for a dataset that can't hold it."""
    return data_dir() / "stores" / hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:16]


def has_store(root: Path) -> bool:
    return bool(stores_of(root))


def stores_of(root: Path) -> list[Path]:
    """Of the dataset's own store and its side store, those that exist."""
    return [each for each in (root / STORE_FOLDER, side_folder(root)) if each.is_dir()]


def log_file() -> Path:
    return platformdirs.user_log_path(APP_NAME, appauthor=False) / f"{APP_NAME}.log"


def bundled(relative: str) -> Path:
    """A shipped file such as `models/demo.pt`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    installed = package / "_bundled" / relative
    return installed if installed.exists() else package.parent / relative

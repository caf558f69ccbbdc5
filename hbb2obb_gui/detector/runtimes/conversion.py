"""The cache of converted models, and the child processes that fill it."""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hbb2obb_gui import __version__
from hbb2obb_gui.core import paths
from hbb2obb_gui.core.files import PARTIAL_SUFFIX
from hbb2obb_gui.core.processes import Child, ChildDied
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.runtimes.openvino_runtime import DESCRIPTION_FILE

FAILURE_FILE = "failure.json"
_LAYOUT = "openvino-1"  # A change to what the children write needs a new number.
_MODELS_KEPT = 16


class Unconvertible(Exception):
    """OpenVINO can't run this model here. The message says why, in a clause."""


def cache_folder(key: str) -> Path:
    return paths.cache_dir() / _LAYOUT / key


def library_versions() -> list[str]:
    from importlib import metadata

    versions = [__version__]
    for library in ("ultralytics", "torch", "openvino", "nncf", "transformers"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(metadata.version(library))
    return versions


def is_converted(folder: Path) -> bool:
    """Raises Unconvertible if the conversion has failed before with these versions of the libraries."""
    if (folder / DESCRIPTION_FILE).is_file():
        with contextlib.suppress(OSError):
            os.utime(folder)  # Marks it as recently used, for `_forget_oldest`.
        return True
    with contextlib.suppress(OSError, ValueError, KeyError):
        failure = json.loads((folder / FAILURE_FILE).read_bytes())
        if failure["versions"] == library_versions():
            raise Unconvertible(failure["reason"])
    return False


class Conversion:
    """A converting child process. It fills a scratch folder, which becomes `folder` once it is complete."""

    def __init__(
        self, folder: Path, job: dict[str, Any], *, low_priority: bool, module: str = f"{__name__}_process"
    ) -> None:
        self.folder = folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        _forget_oldest(folder.parent)
        self._scratch = Path(tempfile.mkdtemp(PARTIAL_SUFFIX, dir=folder.parent))
        self._child = Child(module, job, self._scratch, folder, low_priority=low_priority)

    @property
    def running(self) -> bool:
        return self._child.running

    def finish(self, progress: Progress) -> None:
        """Wait for the child. Raises InputError for weights that won't load, or Unconvertible."""
        try:
            while not self._child.wait(0.05):
                progress.check()
            progress.check()
            if reason := self._child.result():
                raise Unconvertible(reason)
        except ChildDied as error:
            raise Unconvertible(f"the conversion stopped with status {error.status}") from error
        finally:
            self.stop()

    def stop(self) -> None:
        self._child.stop()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _forget_oldest(cache: Path) -> None:
    with contextlib.suppress(OSError):
        for folder in sorted(cache.iterdir(), key=lambda entry: -entry.stat().st_mtime)[_MODELS_KEPT:]:
            shutil.rmtree(folder)

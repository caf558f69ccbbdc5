"""The cache of converted models, and the child processes that fill it."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hbb2obb_gui import __version__, paths
from hbb2obb_gui.detector.hooks import Hooks
from hbb2obb_gui.detector.runtimes.openvino_runtime import DESCRIPTION_FILE
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.files import PARTIAL_SUFFIX
from hbb2obb_gui.processes import child_command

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
    for library in ("ultralytics", "torch", "openvino", "nncf"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(metadata.version(library))
    return versions


def is_converted(folder: Path) -> bool:
    """Raises Unconvertible where these same libraries have failed before."""
    if (folder / DESCRIPTION_FILE).is_file():
        with contextlib.suppress(OSError):
            os.utime(folder)
        return True
    with contextlib.suppress(OSError, ValueError, KeyError):
        failure = json.loads((folder / FAILURE_FILE).read_bytes())
        if failure["versions"] == library_versions():
            raise Unconvertible(failure["reason"])
    return False


class Conversion:
    """A running child. It works in a scratch folder, which becomes `folder` only once it is complete."""

    def __init__(self, folder: Path, job: dict[str, Any], *, low_priority: bool) -> None:
        self.folder = folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        _forget_oldest(folder.parent)
        self._scratch = Path(tempfile.mkdtemp(PARTIAL_SUFFIX, dir=folder.parent))
        job_file = self._scratch / "job.json"
        common = {"folder": str(folder), "parent": os.getpid(), "low_priority": low_priority}
        job_file.write_text(json.dumps(job | common))
        self._child = subprocess.Popen(
            child_command(
                "hbb2obb_gui.detector.runtimes.conversion_process", "main(sys.argv[1])", str(job_file)
            ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def finish(self, hooks: Hooks) -> None:
        """Wait for the child. Raises InputError for weights that won't load, or Unconvertible."""
        try:
            while self.running:
                hooks.stop_if_cancelled()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._child.wait(0.05)
            hooks.stop_if_cancelled()
            self._raise_failure()
        finally:
            self.stop()

    def _raise_failure(self) -> None:
        if self._child.returncode:
            raise Unconvertible(f"the conversion stopped with status {self._child.returncode}")
        if (self._scratch / FAILURE_FILE).is_file():
            failure = json.loads((self._scratch / FAILURE_FILE).read_bytes())
            raise (InputError if failure["kind"] == "input" else Unconvertible)(failure["reason"])

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _forget_oldest(cache: Path) -> None:
    with contextlib.suppress(OSError):
        for folder in sorted(cache.iterdir(), key=lambda entry: -entry.stat().st_mtime)[_MODELS_KEPT:]:
            shutil.rmtree(folder)

"""Locks between processes. The system holds them, so they clear themselves when a process dies."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hbb2obb_gui.core.errors import ReviewError

if TYPE_CHECKING:
    from filelock import BaseFileLock

WAIT_SECONDS = 10


class Busy(ReviewError):
    pass


class Locks:
    """With no folder (a store in memory) there is nobody to lock out."""

    def __init__(self, folder: Path | None, launch: str) -> None:
        self._folder, self._launch = folder, launch
        self._presence: BaseFileLock | None = None
        self._writing: BaseFileLock | None = None

    def announce(self) -> None:
        """Show others that this launch is alive and may hold unsaved work."""
        with contextlib.suppress(OSError):
            # Locking would make the folder, on the bare mount point of a share that has gone.
            if self._presence is None and self._folder and self._folder.is_dir():
                lock = _lock(self._presence_file(self._launch))
                lock.acquire(timeout=WAIT_SECONDS)
                self._presence = lock

    def is_alive(self, launch: str, *, clear: bool = True) -> bool:
        """With `clear`, a dead launch's lock file is removed."""
        if not self._folder or not launch.isalnum():
            return False
        path = self._presence_file(launch)
        try:
            if path.exists():
                with _lock(path).acquire(timeout=0):
                    if clear:  # While it is held, so that a launch that is just starting tries again.
                        path.unlink()
        except TimeoutError:
            return True
        except OSError:
            pass
        return False

    def living(self) -> set[str]:
        """The other launches that have announced themselves and still run. Clears the files of the dead."""
        files = self._folder.glob("launch-*.lock") if self._folder else ()
        launches = {path.stem.removeprefix("launch-") for path in files} - {self._launch}
        return set(filter(self.is_alive, launches))

    def others_alive(self) -> bool:
        return bool(self.living())

    @contextlib.contextmanager
    def writing(self, patient: bool = True) -> Iterator[None]:
        """Held from reading a label file to replacing it. Raises Busy, at once unless `patient`."""
        with contextlib.ExitStack() as stack:
            try:
                if self._folder and self._folder.is_dir():
                    self._writing = self._writing or _lock(self._folder / "writing.lock")
                    stack.enter_context(self._writing.acquire(timeout=WAIT_SECONDS if patient else 0))
            except TimeoutError as error:
                raise Busy(
                    "Another window or command is writing these labels. Try again when it has ended."
                ) from error
            except OSError:
                pass  # No lock file can be made here. That must not keep the labels from being saved.
            yield

    def close(self) -> None:
        if self._presence:
            with contextlib.suppress(OSError):
                self._presence.release()
                self._presence_file(self._launch).unlink(missing_ok=True)
            self._presence = None

    def _presence_file(self, launch: str) -> Path:
        return Path(self._folder or "") / f"launch-{launch}.lock"


@contextlib.contextmanager
def held(path: Path) -> Iterator[None]:
    """Raises OSError where the lock can't be had."""
    with _lock(path).acquire(timeout=WAIT_SECONDS):
        yield


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # Slow to import, and not needed to show the first image.

    return FileLock(path, thread_local=False)

"""A job's output: a folder that is written under a hidden name until it is complete, and its summary."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError, ReviewError, reason_of
from hbb2obb_gui.core.files import PARTIAL_SUFFIX, real_path


def as_lines(things: Sequence[object], most: int = 20) -> str:
    """Indented lines, to follow a colon in a message."""
    rest = [f"… and {len(things) - most:,} more"] if len(things) > most else []
    return "".join(f"\n  {thing}" for thing in (*things[:most], *rest))


class Summary(NamedTuple):
    """What a job wrote, or will write, in words and in a table whose first row is its heading."""

    summary: str
    warnings: list[str]
    table: Sequence[Sequence[str]] = ()


def check_out(out: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder that holds anything, or that lies inside an input."""
    target = real_path(out)
    for source in inputs:
        if target.is_relative_to(real_path(source)):
            raise InputError(f"{out} is inside {source}, which must not change. Choose a folder outside it.")
    existing = next(folder for folder in (target, *target.parents) if folder.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file. Choose a new or empty folder.")
    if existing == target and any(not path.name.endswith(PARTIAL_SUFFIX) for path in target.iterdir()):
        raise InputError(f"{out} is not empty. Choose a new or empty folder.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Gives a hidden folder whose content becomes `out`'s on success, and is removed on any failure."""
    with scratch_for(out) as content:
        yield content
        check_out(out)
        _publish(content, real_path(out))


@contextmanager
def scratch_for(out: Path, purpose: str = "") -> Iterator[Path]:
    """A hidden folder on `out`'s disk, which is removed afterwards.

    What a killed process left is removed by the next write to the same folder.
    """
    from filelock import FileLock, Timeout

    check_out(out)
    target = real_path(out)
    # An existing folder is never replaced: it may be a mount point, or somebody's working directory.
    scratch = (target if target.exists() else target.parent) / f".{target.name[:60]}{purpose}{PARTIAL_SUFFIX}"
    content = scratch / "content"
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        lock = FileLock(scratch / "lock", timeout=0)
        lock.acquire()
        try:
            shutil.rmtree(content, ignore_errors=True)
            content.mkdir()
            yield content
        finally:
            shutil.rmtree(content, ignore_errors=True)
            lock.release()
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        if isinstance(error, Timeout):
            raise InputError(f"Another process is writing {out}. Wait, or choose another folder.") from None
        ours = not error.filename or error.filename2 or Path(error.filename).is_relative_to(scratch)
        cause = reason_of(error) if ours else f"{error.filename}: {reason_of(error)}"
        raise ReviewError(f"Could not write {out} ({cause}). Nothing was left there.") from error


def _publish(content: Path, target: Path) -> None:
    if not target.exists():
        content.rename(target)
        return
    # Until the last of these few renames, there is no data.yaml or annotations.json to trust.
    entries = sorted(
        content.iterdir(), key=lambda path: (path.suffix in (".yaml", ".json"), path.name != "labels")
    )
    try:
        for entry in entries:
            entry.rename(target / entry.name)
    except BaseException:
        for entry in entries:
            if not entry.exists():
                with suppress(OSError):
                    (target / entry.name).rename(entry)
        raise

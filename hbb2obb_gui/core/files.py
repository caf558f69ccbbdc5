"""Writing and identifying files."""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

PARTIAL_SUFFIX = ".hbb2obb-partial"
RETRY_SECONDS = (0.01, 0.03, 0.1, 0.2, 0.4) if sys.platform == "win32" else ()
_FICLONE = 0x40049409  # From linux/fs.h. Python's fcntl has it from 3.12 on.


def real_path(path: Path) -> Path:
    """With its links followed. Unlike `Path.resolve`, it doesn't raise on a loop."""
    return Path(os.path.realpath(path))


def typed_path(text: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. Unlike `Path.expanduser`, it doesn't raise for an unknown user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def write_atomically(
    path: Path, content: bytes, *, durable: bool = True, when_ready: Callable[[], None] = lambda: None
) -> None:
    """Leave `path` wholly old or wholly new, keeping its permissions and any symlink to it.

    `durable=False` skips the flush to disk, for output that can be made again.
    `when_ready` is called just before the file is replaced, and may raise to leave it as it is.
    """
    target = real_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        old = target.stat()
    except FileNotFoundError:
        old = None
    # A rename would get past the file's own write protection.
    if old and not is_writable(target):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    with partial_file(target) as partial:
        with partial.open("xb") as stream:
            if old:
                _copy_permissions(target, old, partial)
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        when_ready()


@contextlib.contextmanager
def partial_file(target: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `target` only if all goes well."""
    partial = target.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        _with_retries(lambda: partial.replace(target))
    except BaseException:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise


def write_output(path: Path, content: bytes) -> None:
    """For a path that the user has named. It may be a device or a pipe, which a rename would replace."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)
    else:
        write_atomically(path, content)


def write_or_remove(
    path: Path, content: bytes | None, *, when_ready: Callable[[], None] = lambda: None
) -> None:
    if content is None:
        when_ready()
        _with_retries(lambda: real_path(path).unlink(missing_ok=True))
    else:
        write_atomically(path, content, when_ready=when_ready)


def copy_file(source: Path, target: Path) -> None:
    """Make an independent copy, never a link: whoever saves one of the two must not change the other.

    Where the disk can clone files (Btrfs, XFS, APFS), the copy takes no space until it is changed.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    if not _clone(source, target):
        shutil.copyfile(source, target)


def _clone(source: Path, target: Path) -> bool:
    """Gives whether it worked. Python 3.11 has no call for this."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError), source.open("rb") as original, target.open("xb") as copy:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
            return True
    elif sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    return False


def _with_retries(act: Callable[[], object]) -> None:
    """Windows refuses while any program has the file open: a scanner, or a thread of ours that reads it."""
    for seconds in RETRY_SECONDS:
        try:
            act()
            return
        except PermissionError:
            time.sleep(seconds)
    act()


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)


def clear_partials(beside: Iterable[Path]) -> None:
    """Remove the partial files that killed writes left in these files' folders. No write may be running."""
    for folder in {real_path(path).parent for path in beside}:
        with contextlib.suppress(OSError):
            for partial in folder.glob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()


def _copy_permissions(original: Path, old: os.stat_result, path: Path) -> None:
    # Shares and FAT drives refuse these calls, and only root may give a file away.
    if sys.platform == "win32":
        import ctypes

        size, security = ctypes.c_ulong(), ctypes.create_string_buffer(1 << 17)
        for part in (4, 1):  # The access control list, then the owner.
            if ctypes.windll.advapi32.GetFileSecurityW(
                str(original), part, security, len(security), ctypes.byref(size)
            ):
                ctypes.windll.advapi32.SetFileSecurityW(str(path), part, security)
    else:
        for owner in (old.st_uid, -1):
            with contextlib.suppress(OSError):
                os.chown(path, owner, old.st_gid)
                break
    with contextlib.suppress(OSError):
        shutil.copystat(original, path)  # For access control lists; it brings the old time along.
    with contextlib.suppress(OSError):
        os.utime(path)
    with contextlib.suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode))


def content_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def bytes_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def file_stamp(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file is written or replaced. None where there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino

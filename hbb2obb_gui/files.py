"""Writing and identifying files."""

import contextlib
import errno
import hashlib
import os
import stat
import uuid
from pathlib import Path

PARTIAL_SUFFIX = ".hbb2obb-partial"


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Leave `path` wholly old or wholly new, keeping its permissions and any symlink to it.

    `durable=False` skips the flush to disk, for output that can be made again.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        old = target.stat()
    except FileNotFoundError:
        old = None
    # A rename would get past the file's own write protection.
    if old and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    partial = target.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as stream:
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        if old:
            _copy_permissions(old, partial)
        partial.replace(target)
    except BaseException:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise


def write_or_remove(path: Path, content: bytes | None) -> None:
    if content is None:
        Path(os.path.realpath(path)).unlink(missing_ok=True)
    else:
        write_atomically(path, content)


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    # Shares and FAT drives refuse these calls, and only root may give a file away.
    if hasattr(os, "chown"):
        for owner in (old.st_uid, -1):
            with contextlib.suppress(OSError):
                os.chown(path, owner, old.st_gid)
                break
    with contextlib.suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode))


def content_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]

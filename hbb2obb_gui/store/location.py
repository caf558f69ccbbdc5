"""Where a dataset's store may live, and whether that place can take SQLite's write-ahead log."""

import os
import re
import shutil
from pathlib import Path

from hbb2obb_gui.core.files import is_writable

# WAL needs shared memory, which no network file system gives. Anything not listed counts as a share.
LOCAL_FILE_SYSTEMS = frozenset(
    {"apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "ntfs", "overlay", "refs"}
    | {"tmpfs", "xfs", "zfs"}
)
_ICLOUD = "Library/Mobile Documents"


def stays_inside(stored: str) -> bool:
    """Whether a path from a store lies inside the dataset."""
    return not Path(stored).anchor and ".." not in Path(stored).parts


def copy_store(source: Path, target: Path) -> bool:
    """Copy its SQLite files, unless `target` exists. Gives False where that fails."""
    is_new = False
    try:
        if not target.exists() and source.is_dir():
            target.mkdir(parents=True)
            is_new = True
            for pattern in ("*.sqlite", "*.sqlite-wal", "*.sqlite-journal"):
                for file in source.glob(pattern):
                    shutil.copyfile(file, target / file.name)
    except OSError:
        if is_new:  # Half a copy would pass for a damaged store.
            shutil.rmtree(target, ignore_errors=True)
        return False
    return True


def claim(folder: Path) -> None:
    """Make the folder, or raise OSError where it can't be written."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder, *folder.glob("*.sqlite")):
        if not is_writable(path):
            raise PermissionError("it is read-only")
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")


def sync_service(folder: Path) -> str | None:
    """The service whose folder holds this one. It copies SQLite's files one by one, in mid-write."""
    folder = folder.resolve()
    for each in (*reversed(folder.parents), folder):
        if found := re.match(r"(OneDrive|Dropbox|Google ?Drive|iCloud ?Drive)($|[ -])", each.name):
            return found[1]
        if each.parent.match("Library/CloudStorage"):  # macOS names these PROVIDER-ACCOUNT.
            return each.name.partition("-")[0]
        if _is_icloud(each) and not any(part.endswith(".nosync") for part in folder.parts):
            return "iCloud Drive"
    return None


def _is_icloud(folder: Path) -> bool:
    """Where iCloud syncs a Mac's Desktop and Documents, they stay in place, and iCloud Drive lists them."""
    if folder.name in ("Desktop", "Documents"):
        return os.path.lexists(folder.parent / _ICLOUD / "com~apple~CloudDocs" / folder.name)
    return folder.match(_ICLOUD)


def is_local(folder: Path) -> bool:
    import psutil

    folder = folder.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    if not mounts:
        return False
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint))  # A later mount hides an earlier.
    return mount.fstype.lower() in LOCAL_FILE_SYSTEMS and "remote" not in mount.opts.split(",")

"""Ultralytics' caches of labels. Older releases key one on the files' total size, and so miss a reclass."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from hbb2obb_gui.dataset.folders import some_entries


def remove_training_caches(root: Path, label_files: Iterable[Path]) -> None:
    """A cache lies beside the folder of a split's first label file."""
    for folder in {path.parent for path in label_files}:
        above = [each for each in folder.parents if root in each.parents]
        caches = {each.with_suffix(".cache") for each in (folder, *above) if each.name}
        caches.update(each / name for each in above for name in some_entries(each) if name.endswith(".cache"))
        for cache in caches:
            with contextlib.suppress(OSError):
                with cache.open("rb") as stream:
                    is_ultralytics = stream.read(6) == b"\x93NUMPY"
                if is_ultralytics:
                    cache.unlink()

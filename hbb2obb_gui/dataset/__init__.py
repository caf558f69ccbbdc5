"""Layouts, images, label files, class names and other formats. The four merging functions are public."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

from hbb2obb_gui.dataset.exchange.class_lists import (
    build_class_index_mapping,
    map_class_ids,
    merge_class_lists,
)

__all__ = ["build_class_index_mapping", "map_class_ids", "merge_class_lists", "merge_datasets"]


def merge_datasets(
    sources: Iterable[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    rename: Mapping[str, str] | None = None,
    prefix: bool = False,
) -> list[str]:
    """Join the datasets into a new Ultralytics dataset at `out`, and give its class names.

    `rename` maps old class names to new ones. `prefix` starts each image's name with its dataset's.
    Bad input raises ValueError before anything is written. What is left out or changed is a UserWarning.
    """
    # Every launch imports this package, and few of them merge.
    from hbb2obb_gui.dataset.dataset import open_dataset
    from hbb2obb_gui.dataset.exchange.merging import plan_merge

    if isinstance(sources, str | os.PathLike):
        raise TypeError(f"Expected a list of datasets, and got the single path {sources!r}.")
    plan = plan_merge([open_dataset(Path(source)) for source in sources], rename, prefix)
    for warning in plan.outcome.warnings:
        warnings.warn(warning, stacklevel=2)
    plan.write(Path(out))
    return plan.collection.names

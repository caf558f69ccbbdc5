"""Layouts, images, label files, class names and other formats. The four merging functions are public."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import structs

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, Option, as_keyword
from hbb2obb_gui.dataset.labels.classes import (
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
    val: float = 0.2,
    unlabelled: bool = False,
    only_done: bool = False,
    task: str | None = None,
    hbb_dirs: Mapping[str | os.PathLike[str], str | os.PathLike[str]] | None = None,
) -> list[str]:
    """Join the datasets into a new Ultralytics dataset at `out`, and give its class names.

    `rename` maps old class names to new ones, and `hbb_dirs` datasets to their label folders. The other
    keywords are the options of `merge`.
    Bad input raises ValueError before anything is written. What is left out or changed is a UserWarning.
    """
    # Every launch imports this package, and few of them merge.
    from hbb2obb_gui.core.progress import SILENT
    from hbb2obb_gui.review.opening import Request
    from hbb2obb_gui.tasks.exchange.merging import plan_merge
    from hbb2obb_gui.tasks.options import MergeOptions
    from hbb2obb_gui.tasks.training_data import training_dataset

    if isinstance(sources, str | os.PathLike):
        raise TypeError(f"Expected a list of datasets, and got the single path {sources!r}.")
    options = MergeOptions(out=Path(out), prefix=prefix, val=val, unlabelled=unlabelled, task=task)
    paths, notices = list(map(Path, sources)), list[str]()
    folders = {Path(source): Path(folder) for source, folder in (hbb_dirs or {}).items()}
    if strays := folders.keys() - set(paths):
        raise ValueError(f"hbb_dirs names {min(strays)}, which is not among the datasets.")
    try:
        datasets = [
            training_dataset(Request(path, folders.get(path)), notices.append, SILENT, only_done=only_done)
            for path in paths
        ]
    except InputError as error:
        raise InputError(error.message.worded(_as_keyword_of_merge)) from None
    plan = plan_merge(datasets, rename or {}, options, SILENT)
    for warning in (*notices, *plan.outcome.warnings):
        warnings.warn(warning, stacklevel=2)
    plan.write(options.out, SILENT)
    return plan.collection.names


def _as_keyword_of_merge(control: Option | Command) -> str:
    """`merge_datasets` takes a label folder for each dataset, so its keyword is a plural."""
    return as_keyword(structs.replace(control, name="hbb_dirs") if control == Option("hbb_dir") else control)

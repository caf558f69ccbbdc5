"""What the store remembers for each of a dataset's label folders: its decisions, and its classes' ids."""

import os
from pathlib import PurePosixPath

from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.store import Store

NAMES_OF_EDITS = "names_of_edits"  # The setting with the class names at the latest edit.
ORIENTED_FROM = "oriented_from"  # The setting with each oriented folder's `--hbb_dir` of the upright boxes.
_FIRST = "first_label_set"  # Its decisions have no `label_set`, as those of store format 1 have none.
_CLASS_IDS = "class_ids"


def settle_label_set(dataset: Dataset, store: Store, last_named: str) -> None:
    """`last_named` is the `--hbb_dir` of an earlier launch."""
    first, name = store.setting(_FIRST, ""), dataset.label_set
    if first:
        is_first = first != USUAL_LABELS and not os.path.lexists(dataset.root / first)  # It was renamed.
    else:
        is_first = name in (USUAL_LABELS, last_named) or not dataset.has_usual_labels
    if is_first and name not in store.journal.label_sets():
        store.remember(_FIRST, name)
    if dataset.format.labels:
        _settle_class_ids(dataset, store)


def key_of_label_set(dataset: Dataset, store: Store) -> str:
    return "" if store.setting(_FIRST, USUAL_LABELS) == dataset.label_set else dataset.label_set


def upright_source(dataset: Dataset, store: Store) -> str | None:
    """Where `orient` made these labels: from which `--hbb_dir`, if any."""
    source = store.setting(ORIENTED_FROM, {}).get(dataset.relative(dataset.label_folder))
    return source if isinstance(source, str) else None


def of_other_sets(dataset: Dataset, store: Store, files: list[str]) -> set[str]:
    """Those of the label files whose decisions are another set's."""
    known = {dataset.label_set, store.setting(_FIRST, ""), *store.journal.label_sets()} - {"", USUAL_LABELS}
    deepest_first = sorted(known, key=len, reverse=True)
    owners = (next(filter(PurePosixPath(file).is_relative_to, deepest_first), USUAL_LABELS) for file in files)
    return {file for file, owner in zip(files, owners, strict=True) if owner != dataset.label_set}


def _settle_class_ids(dataset: Dataset, store: Store) -> None:
    """Decisions and class maps hold ids, so a new name must not move the others'."""
    remembered = store.setting(_CLASS_IDS, {})
    earlier = remembered.get(dataset.label_set)
    pairs = earlier.items() if isinstance(earlier, dict) else ()
    unsaved = store.setting(NAMES_OF_EDITS, {}).values() if store.journal.unsaved() else ()
    dataset.recall_names({int(key): str(name) for key, name in pairs if key.isdecimal()}, map(str, unsaved))
    if not dataset.names.path:
        store.remember(_CLASS_IDS, remembered | {dataset.label_set: dataset.names.by_id})

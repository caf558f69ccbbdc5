"""What the store remembers for each of a dataset's label folders: its decisions, and its classes' ids."""

from pathlib import PurePosixPath

from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.review.batch import holds_names
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.history import ORIGINALS

NAMES_OF_EDITS = "names_of_edits"  # The setting with the class names at the latest edit.
ORIENTED_FROM = "oriented_from"  # The setting with each oriented folder's `--hbb_dir` of the upright boxes.
_FIRST = "first_label_set"  # Its decisions have no `label_set`, as those of store format 1 have none.
_CLASS_IDS = "class_ids"


def settle_label_set(dataset: Dataset, store: Store, last_named: str) -> None:
    """Note which label folder owns the older decisions, and recall the ids of named classes.

    `last_named` is the `--hbb_dir` of an earlier launch.
    """
    if not store.setting(_FIRST, ""):
        store.remember(_FIRST, _owner_of_old_decisions(dataset, store, last_named))
    if dataset.format.labels:
        _settle_class_ids(dataset, store)


def key_of_label_set(dataset: Dataset, store: Store) -> str:
    return stored_key(store, dataset.label_set)


def stored_key(store: Store, label_set: str) -> str:
    """What the journal calls the label set."""
    return "" if store.setting(_FIRST, USUAL_LABELS) == label_set else label_set


def label_sets_in_store(store: Store) -> set[str]:
    """Those that have been worked on, or converted."""
    worked_on = {key or store.setting(_FIRST, USUAL_LABELS) for key in store.journal.label_sets()}
    return worked_on | {str(source or USUAL_LABELS) for source in store.setting(ORIENTED_FROM, {}).values()}


def upright_source(dataset: Dataset, store: Store) -> str | None:
    """The `--hbb_dir` from which `orient` made these labels. None if it didn't make them."""
    source = store.setting(ORIENTED_FROM, {}).get(dataset.relative(dataset.label_folder))
    return source if isinstance(source, str) else None


def of_other_sets(dataset: Dataset, store: Store, files: list[str]) -> set[str]:
    """Which of these label files belong to another label set than the open one."""
    known = {dataset.label_set, store.setting(_FIRST, ""), *store.journal.label_sets()} - {"", USUAL_LABELS}
    deepest_first = sorted(known, key=len, reverse=True)
    owners = (next(filter(PurePosixPath(file).is_relative_to, deepest_first), USUAL_LABELS) for file in files)
    return {file for file, owner in zip(files, owners, strict=True) if owner != dataset.label_set}


def _owner_of_old_decisions(dataset: Dataset, store: Store, last_named: str) -> str:
    """Store format 1 didn't say for which folder they were. The files that were saved may show it."""
    named = dataset.label_set_at(dataset.path_of(last_named)) if last_named else USUAL_LABELS
    if named == USUAL_LABELS or "" not in store.journal.label_sets():
        return USUAL_LABELS
    saved = [
        file
        for file in store.history.keys_at(ORIGINALS)
        if file.endswith(".txt") and not holds_names(dataset, file)
    ]
    owner = named if all(PurePosixPath(file).is_relative_to(named) for file in saved) else USUAL_LABELS
    if dataset.choice.usual.files:
        which = f"those of {named}" if owner == named else f"those of the usual folder, and not of {named}"
        store.notify(f"Each label folder now has its own decisions. The earlier ones are taken for {which}.")
    return owner


def _settle_class_ids(dataset: Dataset, store: Store) -> None:
    """Decisions and class maps hold ids, so a new name must not move the others'."""
    # A remap writes a names file. The ids of before must still be there when a restore takes that back.
    slot, remembered = f"{dataset.label_set}:{bool(dataset.names.path)}", store.setting(_CLASS_IDS, {})
    pairs = stored.items() if isinstance(stored := remembered.get(slot), dict) else ()
    earlier = {int(key): str(name) for key, name in pairs if key.isdecimal()}
    unsaved = store.setting(NAMES_OF_EDITS, {}).values() if store.journal.unsaved() else ()
    dataset.recall_names(earlier, map(str, unsaved))
    if unlisted := {key: dataset.names.by_id[key] for key in dataset.names.unlisted}:
        kept = {key: name for key, name in earlier.items() if name not in unlisted.values()}
        store.remember(_CLASS_IDS, remembered | {slot: dict(sorted((kept | unlisted).items()))})

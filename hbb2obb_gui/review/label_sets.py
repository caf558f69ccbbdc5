"""What the store remembers for each of a dataset's label folders: its decisions, and its classes' ids."""

import time
from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath

from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.review.batch import holds_names, numbering
from hbb2obb_gui.review.renames.samples import stored_samples
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.store.ids import id_at
from hbb2obb_gui.store.settings import LAST_OPENED, NAMES_OF_EDITS, ORIENTED_FROM

# These two are by the journal's key of the label set. See `renumbering`.
NAMES_OF_DECISIONS = "names_of_decisions"  # The id of the latest remap, and the names that the ids stand for.
RENUMBERINGS = "renumberings"
_FIRST = "first_label_set"  # Its decisions have no `label_set`, as those of store format 1 have none.
_CLASS_IDS = "class_ids"
_RENAMED = "renamed_label_sets"  # Each time that some were renamed: an id, and the new names by the old.


def settle_label_set(dataset: Dataset, store: Store, last_named: str) -> None:
    """Note which label folder owns the older decisions, and recall the ids of named classes.

    `last_named` is the `--hbb_dir` of an earlier launch.
    """
    settle_first_label_set(dataset, store, last_named)
    if dataset.format.names_classes:
        _settle_class_ids(dataset, store)


def settle_first_label_set(dataset: Dataset, store: Store, last_named: str) -> None:
    if not store.setting(_FIRST, ""):
        store.remember(_FIRST, _owner_of_old_decisions(dataset, store, last_named))


def key_of_label_set(dataset: Dataset, store: Store) -> str:
    return stored_key(store, dataset.label_set)


def label_set_of_key(store: Store, key: str) -> str:
    """The inverse of `stored_key`."""
    return key or str(store.setting(_FIRST, USUAL_LABELS))


def stored_key(store: Store, label_set: str) -> str:
    """What the journal calls the label set."""
    return "" if store.setting(_FIRST, USUAL_LABELS) == label_set else label_set


def label_sets_in_store(store: Store) -> set[str]:
    """Those that have been worked on, or converted."""
    worked_on = {label_set_of_key(store, key) for key in store.journal.label_sets()}
    return worked_on | {source or USUAL_LABELS for source in ORIENTED_FROM.get(store).values()}


def name_today(store: Store, label_set: str, since: str) -> str:
    """The present name of a label set that had this one when the id `since` was made."""
    for renamed_at, new_names in store.setting(_RENAMED, []):
        if renamed_at > since:
            label_set = new_names.get(label_set, label_set)
    return label_set


def renamed_settings(
    store: Store, new_names: Mapping[str, str], new_path: Callable[[str], str]
) -> dict[str, object]:
    """This module's settings, once label sets have these new names, and folders these new paths."""
    oriented, class_ids = {}, dict[str, object]()
    for folder, source in ORIENTED_FROM.get(store).items():
        source = new_names.get(source or USUAL_LABELS, source)
        oriented[new_path(folder)] = "" if source == USUAL_LABELS else source
    for slot, ids in store.setting(_CLASS_IDS, {}).items():
        label_set, _, has_names_file = slot.rpartition(":")
        class_ids.setdefault(f"{new_names.get(label_set, label_set)}:{has_names_file}", ids)
    renamed = store.setting(_RENAMED, [])
    if new_names:
        renamed.append([id_at(time.time_ns() // 1000, ""), new_names])
    settings: dict[str, object] = {ORIENTED_FROM.name: oriented, _CLASS_IDS: class_ids, _RENAMED: renamed}
    if last := LAST_OPENED.get(store):
        settings[LAST_OPENED.name] = new_names.get(last, last)
    new_keys = {stored_key(store, old): stored_key(store, new) for old, new in new_names.items()}
    for name in (NAMES_OF_DECISIONS, RENUMBERINGS):
        stored = store.setting(name, {})
        moved = {new: stored[old] for old, new in new_keys.items() if old in stored}
        settings[name] = {key: each for key, each in stored.items() if key not in new_keys} | moved
    return settings


def upright_source(dataset: Dataset, store: Store) -> str | None:
    """The `--hbb_dir` from which `orient` made these labels. None if it didn't make them."""
    return ORIENTED_FROM.get(store).get(dataset.relative(dataset.label_folder))


def of_other_sets(dataset: Dataset, store: Store, files: list[str]) -> set[str]:
    """Which of these label files belong to another label set than the open one."""
    known, sampled = (
        known_label_sets(dataset, store),
        {each.folder: each.label_set for each in stored_samples(store)},
    )
    owners = {
        file: sampled.get(file) or sampled.get(file.rpartition("/")[0]) or label_set_of(file, known)
        for file in files
    }
    return {file for file, owner in owners.items() if owner != dataset.label_set}


def known_label_sets(dataset: Dataset, store: Store) -> set[str]:
    """The open one, and those that were worked on."""
    decided = (label_set_of_key(store, key) for key in store.journal.label_sets())
    remapped = (label_set for label_set, _ in numbering(store).get("remaps", []))
    return {dataset.label_set, *decided, *remapped}


def label_set_of(file: str, known: Collection[str]) -> str:
    """Judging by its path: a label set is named after its folder, unless it is the usual one."""
    while file and file not in known:
        file = file.rpartition("/")[0]
    return file or ("." if "." in known else USUAL_LABELS)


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
    unsaved = NAMES_OF_EDITS.get(store).values() if store.journal.unsaved() else ()
    dataset.recall_names(earlier, unsaved)
    if unlisted := {key: dataset.names.by_id[key] for key in dataset.names.unlisted}:
        kept = {key: name for key, name in earlier.items() if name not in unlisted.values()}
        store.remember(_CLASS_IDS, remembered | {slot: dict(sorted((kept | unlisted).items()))})

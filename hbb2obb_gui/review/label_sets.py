"""What the store remembers for each of a dataset's label folders: its decisions, and its classes' ids."""

import time
from collections.abc import Callable, Collection, Mapping

from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.review.renames.samples import LABEL_SAMPLES
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.ids import id_at
from hbb2obb_gui.store.renumberings import steps_of
from hbb2obb_gui.store.settings import (
    CLASS_IDS,
    LAST_OPENED,
    NAMES_OF_DECISIONS,
    NAMES_OF_EDITS,
    ORIENTED_FROM,
    RENAMED_LABEL_SETS,
)


def label_sets_in_store(store: Store) -> set[str]:
    """Those that have been worked on, or converted."""
    worked_on = store.journal.label_sets()
    return worked_on | {source or USUAL_LABELS for source in ORIENTED_FROM.get(store).values()}


def name_today(store: Store, label_set: str, since: str) -> str:
    """The present name of a label set that had this one when the id `since` was made."""
    for renamed_at, new_names in RENAMED_LABEL_SETS.get(store):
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
    for slot, ids in CLASS_IDS.get(store).items():
        label_set, _, has_names_file = slot.rpartition(":")
        class_ids.setdefault(f"{new_names.get(label_set, label_set)}:{has_names_file}", ids)
    renamed = RENAMED_LABEL_SETS.get(store)
    if new_names:
        renamed.append((id_at(time.time_ns() // 1000, ""), dict(new_names)))
    noted, last = NAMES_OF_DECISIONS.get(store), LAST_OPENED.get(store)
    staying = {name: each for name, each in noted.items() if name not in new_names}
    moved = {new: noted[old] for old, new in new_names.items() if old in noted}
    return {
        ORIENTED_FROM.name: oriented,
        CLASS_IDS.name: class_ids,
        RENAMED_LABEL_SETS.name: renamed,
        LAST_OPENED.name: new_names.get(last, last),
        NAMES_OF_DECISIONS.name: staying | moved,
    }


def upright_source(dataset: Dataset, store: Store) -> str | None:
    """The `--hbb_dir` from which `orient` made these labels. None if it didn't make them."""
    return ORIENTED_FROM.get(store).get(dataset.relative(dataset.label_folder))


def of_other_sets(dataset: Dataset, store: Store, files: list[str]) -> set[str]:
    """Which of these label files belong to another label set than the open one."""
    known, sampled = (
        known_label_sets(dataset, store),
        {each.folder: each.label_set for each in LABEL_SAMPLES.get(store)},
    )
    owners = {
        file: sampled.get(file) or sampled.get(file.rpartition("/")[0]) or label_set_of(file, known)
        for file in files
    }
    return {file for file, owner in owners.items() if owner != dataset.label_set}


def known_label_sets(dataset: Dataset, store: Store) -> set[str]:
    """The open one, and those that were worked on."""
    remapped = (label_set for label_set, _ in steps_of(store.renumberings.remaps()))
    return {dataset.label_set, *store.journal.label_sets(), *remapped}


def label_set_of(file: str, known: Collection[str]) -> str:
    """Judging by its path: a label set is named after its folder, unless it is the usual one."""
    while file and file not in known:
        file = file.rpartition("/")[0]
    return file or ("." if "." in known else USUAL_LABELS)


def recall_class_ids(dataset: Dataset, store: Store) -> None:
    """For labels that name their classes. Decisions hold ids, so a new name must not move the others'."""
    if not dataset.lines_hold_names:
        return
    # Ids are kept apart with and without a names file, as a remap makes one and a restore removes it again.
    slot, remembered = f"{dataset.label_set}:{bool(dataset.names.path)}", CLASS_IDS.get(store)
    earlier = remembered.get(slot, {})
    unsaved = NAMES_OF_EDITS.get(store).values() if store.journal.unsaved() else ()
    dataset.recall_names(earlier, unsaved)
    if unlisted := {key: dataset.names.by_id[key] for key in dataset.names.unlisted}:
        kept = {key: name for key, name in earlier.items() if name not in unlisted.values()}
        CLASS_IDS.set(store, remembered | {slot: dict(sorted((kept | unlisted).items()))})

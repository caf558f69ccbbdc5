"""What the store remembers for each of a dataset's label folders: its decisions, and its classes' ids."""

from collections.abc import Collection

from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.review.renames.samples import LABEL_SAMPLES
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.renumberings import steps_of
from hbb2obb_gui.store.settings import CLASS_IDS, NAMES_OF_EDITS, ORIENTED_FROM, RENAMED_LABEL_SETS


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

"""The store keeps how the labels' numbers were read, since an edit may remove the very box that told."""

from collections import Counter

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.settings import READINGS, TAKEN_TRACKS, Readings


def recall_readings(dataset: Dataset, store: Store) -> None:
    dataset.track_ids.taken = TAKEN_TRACKS.get(store) | dataset.track_ids.taken
    stored = READINGS.get(store).get(dataset.label_set)
    if stored:
        dataset.readings.recall(stored["files"], stored["images"])
    else:
        dataset.readings.recall({}, dict.fromkeys(_placed_as_written(dataset, store), False))


def remember_readings(dataset: Dataset, store: Store) -> None:
    """Raises InputError where several fit. Another window may have settled other images meanwhile."""
    stored = READINGS.get(store)
    others = stored[dataset.label_set]["images"] if dataset.label_set in stored else {}
    found = Readings(files=dataset.readings.stored, images=others | dataset.readings.settled)
    READINGS.set(store, stored | {dataset.label_set: found})


def _placed_as_written(dataset: Dataset, store: Store) -> list[str]:
    """Up to 1.1.0 no box was scaled or turned, so one that somebody drew or moved is where it belongs."""
    journal = store.journal.of(dataset.label_set)
    gained = {image: Counter[bytes]() for image in dataset.readings.in_doubt(journal.images(edited=True))}
    if not gained:
        return []
    labels = dataset.format.parse(None, Context(""))
    changes = (change for entry in journal.entries() for change in entry.operation.changes)
    for change in (each for each in changes if each.image in gained):
        for edit in change.edits:
            for line, gain in ((edit.old, -1), (edit.new, 1)):
                if line and (box := labels.box_of(line, (1, 1))):
                    gained[change.image][box.bounds.tobytes()] += gain
    return [image for image, places in gained.items() if +places]

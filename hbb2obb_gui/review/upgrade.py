"""The two steps of a store's upgrade that need the dataset. See `store/upgrades/format_3`."""

from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.review.batch import holds_names
from hbb2obb_gui.review.document import boxes_hash
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.store.upgrades import format_3


def name_old_label_set(dataset: Dataset, store: Store, last_named: str) -> None:
    """Format 1 didn't say for which label folder a decision was. The files that were saved may show it.

    `last_named` is the `--hbb_dir` of the launch before.
    """
    if not format_3.is_due(store.database, format_3.UNNAMED_LABEL_SET):
        return
    named = owner = dataset.label_set_at(dataset.path_of(last_named)) if last_named else USUAL_LABELS
    if named != USUAL_LABELS:
        written = store.history.keys_at(ORIGINALS)
        saved = (file for file in written if file.endswith(".txt") and not holds_names(dataset, file))
        if not all(PurePosixPath(file).is_relative_to(named) for file in saved):
            owner = USUAL_LABELS
        if dataset.choice.usual.files:
            which = named if owner == named else f"the usual folder, and not of {named}"
            store.notify(
                "Each label folder now has its own decisions. "
                f"The earlier ones are taken for those of {which}."
            )
    store.database.write(partial(format_3.name_label_set, name=owner))


def stamp_old_check_marks(dataset: Dataset, store: Store) -> None:
    """They get the boxes as they are now, with any unsaved edits. An image that can't be read waits."""
    if not format_3.is_due(store.database, format_3.UNSTAMPED_MARKS):
        return
    unsaved, hashes = {each.image: each for each in store.journal.unsaved()}, {}
    for image in format_3.images_with_unstamped_marks(store.database, dataset.label_set):
        with suppress(ReviewError):
            labels = dataset.read_labels(image)
            if image in unsaved:
                base, changes = store.journal.unsaved_work(unsaved[image])
                edited = dataset.parse(image, base).edited([edit for each in changes for edit in each.edits])
                labels = dataset.parse(image, edited.to_bytes())
            hashes[image] = boxes_hash(labels.boxes(store.cache.size_of(image)))
    store.database.write(partial(format_3.stamp_check_marks, label_set=dataset.label_set, hashes=hashes))

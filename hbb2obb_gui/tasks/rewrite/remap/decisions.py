"""Decisions hold class ids, so they follow a remap: the open labels', and those of every other label set."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import copy
from itertools import islice
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, open_dataset
from hbb2obb_gui.review.label_sets import label_sets_in_store, recall_class_ids, upright_source
from hbb2obb_gui.review.records import fits_of, recording
from hbb2obb_gui.review.renumbering import renumbering_changes
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.settings import ReviewSettings
from hbb2obb_gui.store.changes import Change, Operation, OperationKind
from hbb2obb_gui.store.records import Topic
from hbb2obb_gui.store.renumberings import composed, steps_of


def sharing_sets(review: Review, folders: Collection[Path]) -> list[Review]:
    """A view of each other label set that is in these YOLO `folders`, or names its classes from our file.

    The views share the review's store, so they must not be closed.
    """
    dataset, views = review.dataset, dict[str, Review]()
    tops = {dataset.relative(folder).partition("/")[0] for folder in folders}
    for name in sorted({USUAL_LABELS, *tops, *label_sets_in_store(review.store)} - {dataset.label_set}):
        with suppress(InputError):  # It has gone, or can't be read.
            chosen = None if name == USUAL_LABELS else dataset.path_of(name)
            other = open_dataset(dataset.root, hbb_dir=chosen, encoding=dataset.style.codec)
            if other.format.names_classes:
                shares = other.names.path == dataset.names.path and dataset.names.path is not None
            else:
                shares = any(path.parent in folders for path in islice(other.iter_label_files(), 1))
            if shares and other.label_set != dataset.label_set:
                store = copy(review.store)
                store.journal = copy(store.journal)  # A journal is about one label set.
                recall_class_ids(other, store)
                views[other.label_set] = Review(other, store, ReviewSettings(), review.notify)
    return list(views.values())


def following_operations(
    views: Collection[Review], ids: Mapping[int, int], remaps: int, description: str
) -> list[Operation]:
    """Renumber these label sets' decisions. `remaps` is how many the dataset has had afterwards."""
    operations = []
    for view in views:
        changes = (*renumbering_changes(view, ids), *fit_changes(view, ids, remaps))
        if changes:
            label_set = view.store.journal.label_set
            operations.append(Operation(description, changes, OperationKind.BATCH, label_set=label_set))
    return operations


def fit_changes(review: Review, ids: Mapping[int, int], remaps: int) -> list[Change]:
    """Tell `orient` that these fits have followed the remap, or it would renumber them once more."""
    dataset, store, changes = review.dataset, review.store, []
    earlier, source = steps_of(store.renumberings.remaps()), upright_source(dataset, store)
    for image in store.journal.images_with(Topic.ORIENT_RESULT):
        document = review.documents.read(image)
        oriented_fits = fits_of(document, store) or []
        since = earlier[oriented_fits[0].remaps :] if oriented_fits else []
        upright_ids, own_ids = composed(since, source or USUAL_LABELS), composed(since, dataset.label_set)
        if source is not None and upright_ids not in (None, own_ids):
            raise InputError(
                f"Nothing was changed: the fits in {dataset.label_set} have yet to follow an earlier remap. "
                "Make the oriented boxes again first."
            )
        renumbered = []
        for each in oriented_fits:
            upright = each.upright._replace(class_id=ids.get(each.upright.class_id, each.upright.class_id))
            renumbered.append(each._replace(upright=upright, remaps=remaps))
        if renumbered:
            changes.append(recording(document, renumbered, store))
    return list(filter(None, changes))

"""What the commands that rewrite many files do to the review, before and after their batch."""

from collections.abc import Iterable
from dataclasses import replace

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.settings import remembered_class_map

RECOVERY = "Save the edits of a window that crashed"  # Names the restore point that a command makes of them.


def save_everything(review: Review) -> None:
    """Save a crashed window's edits too. They would otherwise come back later, on top of the batch."""
    if recovered := recover(review):
        review.notify(f"A window left unsaved changes to {counted(len(recovered), 'image')}. Saving them.")
    review.save()


def unsaved_warnings(review: Review) -> list[str]:
    images = {unsaved.image for unsaved in review.store.journal.unsaved()}
    if not images:
        return []
    return [f"Another window's unsaved changes to {counted(len(images), 'image')} are not counted here."]


def refuse_beside_other_windows(review: Review) -> None:
    if review.store.locks.others_alive():
        raise ReviewError(
            "Nothing was changed: another window has this dataset open, and would go on with the old "
            "classes. Close it, and try again."
        )


def read_again(review: Review, images: Iterable[str]) -> None:
    for image in list(images):
        review.documents.hold(review.documents.read(image))


def start_afresh(review: Review) -> None:
    """Reload after a batch over the whole dataset, and drop the undo steps, whose lines have gone."""
    read_again(review, review.documents.held)
    review.steps.clear()
    class_map = remembered_class_map(review.store, review.dataset.root, review.settings)
    review.settings = replace(review.settings, class_map=class_map)
    review.comparer.names_changed()
    review.renumberings.settle()

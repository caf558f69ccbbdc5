"""What the commands that rewrite many files do to the session, before and after their batch."""

from collections.abc import Iterable
from dataclasses import replace

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.settings import remembered_class_map

RECOVERY = "Save the edits of a window that crashed"  # Names the restore point that a command makes of them.


def save_everything(session: Session) -> None:
    """Save a crashed window's edits too. They would otherwise come back later, on top of the batch."""
    if recovered := session.recover():
        session.notify(f"A window left unsaved changes to {counted(len(recovered), 'image')}. Saving them.")
    session.save()


def unsaved_warnings(session: Session) -> list[str]:
    images = {unsaved.image for unsaved in session.store.journal.unsaved()}
    if not images:
        return []
    return [f"Another window's unsaved changes to {counted(len(images), 'image')} are not counted here."]


def refuse_beside_other_windows(session: Session) -> None:
    if session.store.locks.others_alive():
        raise ReviewError(
            "Nothing was changed: another window has this dataset open, and would go on with the old "
            "classes. Close it, and try again."
        )


def read_again(session: Session, images: Iterable[str]) -> None:
    for image in list(images):
        session.documents.hold(session.documents.read(image))


def start_afresh(session: Session) -> None:
    """Reload after a batch over the whole dataset, and drop the undo steps, whose lines have gone."""
    read_again(session, session.documents.held)
    session.steps.clear()
    class_map = remembered_class_map(session.store, session.dataset.root, session.settings)
    session.settings = replace(session.settings, class_map=class_map)
    session.names_changed()
    session.outside.renumberings.settle()

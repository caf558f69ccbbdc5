"""A dataset as its review has left it, for the commands that only read it."""

from collections.abc import Callable

from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.review.audit_sample import left_out_images
from hbb2obb_gui.review.opening import Request, open_session
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store import location
from hbb2obb_gui.words import counted


def dataset_as_reviewed(request: Request, notify: Callable[[str], None]) -> Dataset:
    """With its remembered folders, and with no half-done remap in it. Makes no store where there is none."""
    dataset = request.dataset()
    if not location.has_store(dataset.root):
        return dataset
    with open_session(request, notify) as session:
        if unsaved := session.store.journal.unsaved():
            notify(f"Changes to {counted(len(unsaved), 'image')} are not saved yet. Save them in the window.")
        return as_reviewed(session)


def as_reviewed(session: Session) -> Dataset:
    """The dataset, with the images that were left out or decided on. It reads every image's decisions."""
    journal, dataset = session.store.journal, session.dataset
    dataset.left_out = frozenset(left_out_images(session.store))
    dataset.decided_images = sum(bool(journal.decisions(image)) for image in journal.images())
    return dataset

"""A child process that compares some of the images ahead of a command, into the stored index."""

from pathlib import Path

from hbb2obb_gui.core.processes import Parent
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.review.index.indexer import Indexer, in_batches
from hbb2obb_gui.review.session import Criteria, Session
from hbb2obb_gui.review.settings import ReviewSettings
from hbb2obb_gui.store import GuestStore


def main(parent: Parent, dataset: Dataset, store_folder: Path, criteria: Criteria, images: list[str]) -> None:
    parent.listen()
    store = GuestStore(dataset.root, store_folder)
    session = Session(dataset, store, ReviewSettings(), store.notify)
    session.follow(criteria)
    with Indexer(session) as indexer:
        for batch in in_batches(images):
            indexer.records(batch)

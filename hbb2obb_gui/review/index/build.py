"""Work through a whole dataset from start to end, as the commands do."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress

from hbb2obb_gui.core.errors import InputError, Problem
from hbb2obb_gui.core.processes import Child
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.review.detections import ModelSource, PredictionSource
from hbb2obb_gui.review.index import helper
from hbb2obb_gui.review.index.entries import Entries
from hbb2obb_gui.review.index.index import Complete, FindingIndex
from hbb2obb_gui.review.index.indexer import IMAGES_AT_ONCE, Fitted, Indexer, in_batches
from hbb2obb_gui.review.session import Session

DETECTING = "Detecting"
HELPED_AFTER = 200  # Helpers start once this many images have lacked a stored record.
IMAGES_FOR_A_HELPER, MOST_HELPERS = 4_000, 3
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # For a child process. BLAS's idle threads spin on every core.


def list_images(session: Session, progress: Progress) -> list[str]:
    images: list[str] = []
    for image in session.dataset.iter_images():
        if not len(images) % IMAGES_AT_ONCE:
            progress("Listing the images", len(images), 0)
        images.append(image)
    return images


def detect_missing(
    session: Session,
    images: Sequence[str],
    progress: Progress,
    ready: Callable[[str], None] = lambda image: None,
) -> tuple[int, list[Problem]]:
    """Run the model on the images that the cache lacks. Gives how many it detected on, and the unreadable.

    `ready` gets each of the other images, as soon as its detections can be looked up.
    """
    source = session.source
    if source is None or isinstance(source, PredictionSource):
        return 0, []
    missing, problems = list[str](), []
    for done, image in enumerate(images, start=1):
        try:
            cached = source.lookup(image) is not None
        except InputError as error:
            problems.append(Problem(image, None, str(error)))
        else:
            (ready if cached else missing.append)(image)
        progress("Checking the cache", done, len(images))
    detected = 0
    if missing and isinstance(source, ModelSource):
        source.load()
        progress(DETECTING, 0, len(missing))
        for done, (image, failure) in enumerate(source.detect_many(missing), start=1):
            if failure:
                problems.append(Problem(image, None, str(failure)))
            else:
                detected += 1
                ready(image)
            progress(DETECTING, done, len(missing))
    return detected, problems


def fill_index(session: Session, index: FindingIndex, progress: Progress) -> Iterator[Entries]:
    """Fill an index that lists the images already, in this process. Yields each batch's entries."""
    with Indexer(session, progress) as indexer, ExitStack() as helpers:
        has_help = False
        for news in index_all(session, indexer, index.images):
            index.take(news)
            if isinstance(news, Entries):
                done = index.numbers[news.images[-1]] + 1
                progress("Comparing", done, len(index.images))
                if not has_help and indexer.compared >= HELPED_AFTER:
                    has_help = True
                    _start_helpers(session, index.images[done:], helpers)
                yield news


def _start_helpers(session: Session, images: list[str], started: ExitStack) -> None:
    """Helpers compare from the last image backwards, and this process finds their records in the store."""
    count = min(MOST_HELPERS, (os.cpu_count() or 1) - 1, len(images) // IMAGES_FOR_A_HELPER)
    for number in range(count if session.store.folder else 0):
        with suppress(OSError):  # They only save time.
            arguments = session.dataset, session.store.folder, session.criteria, images[::-1][number::count]
            started.callback(Child(helper.__name__, *arguments, environment=ONE_THREAD).stop)


def index_all(
    session: Session, indexer: Indexer, images: Sequence[str]
) -> Iterator[Fitted | Entries | Complete]:
    """Yield all that `FindingIndex.take` needs, whether the index is in this process or in its parent."""
    yield (fitted := indexer.fit(images))
    for batch in in_batches(images):
        yield indexer.entries(batch, fitted.ranker)
    yield completion(session, images)


def completion(session: Session, images: Sequence[str]) -> Complete:
    dataset, source = session.dataset, session.source
    likely = {dataset.relative(path): dataset.likely_image(path) for path in dataset.orphan_labels()}
    orphans = {file: bool(session.store.journal.records(file)) for file in likely}
    remarks = dataset.remarks()
    if source and (strays := source.unmatched(images)):
        remarks.append(f"Some predictions name no image of this dataset: {listed(strays, 3)}.")
    return Complete(orphans, likely, remarks, bool(source and not source.can_detect))

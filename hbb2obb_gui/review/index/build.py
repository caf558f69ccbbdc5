"""Work through a whole dataset from start to end, as the commands do."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from hbb2obb_gui.core.clips import Sequences
from hbb2obb_gui.core.jobs import ChildProcess, Job
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.review.comparer import Criteria
from hbb2obb_gui.review.index.entries import Entries
from hbb2obb_gui.review.index.index import FindingIndex
from hbb2obb_gui.review.index.indexer import IMAGES_AT_ONCE, Indexer, in_batches
from hbb2obb_gui.review.review import Guest, Review

HELPED_AFTER = 200  # Helpers start once this many images have lacked a stored record.
IMAGES_FOR_A_HELPER, MOST_HELPERS = 4_000, 3
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # For a child process. BLAS's idle threads spin on every core.


def list_images(review: Review, progress: Progress) -> list[str]:
    images: list[str] = []
    for image in review.dataset.iter_images():
        if not len(images) % IMAGES_AT_ONCE:
            progress("Listing the images", len(images), 0)
        images.append(image)
    return images


def fill_index(review: Review, index: FindingIndex, progress: Progress) -> Iterator[Entries]:
    """Fill an index that lists the images already, in this process. Yields each batch's entries."""
    indexer, has_help = Indexer(review, progress), False
    with ExitStack() as helpers:
        for news in indexer.index_all(index.images):
            index.take(news)
            if isinstance(news, Entries):
                done = index.numbers[news.images[-1]] + 1
                progress("Comparing", done, len(index.images))
                if not has_help and indexer.compared >= HELPED_AFTER:
                    has_help = True
                    _start_helpers(review, index.images[done:], helpers)
                yield news
    index.number_series()


def _start_helpers(review: Review, images: list[str], started: ExitStack) -> None:
    """Helpers compare from the last image backwards, and this process finds their records in the store."""
    count = min(MOST_HELPERS, (os.cpu_count() or 1) - 1, len(images) // IMAGES_FOR_A_HELPER)
    batches = list(in_batches(images))[::-1]
    for number in range(count if review.store.folder else 0):
        with suppress(OSError):  # They only save time.
            comparer = review.comparer
            share = partial(
                _compare_ahead, review.guest, comparer.criteria, comparer.sequences, batches[number::count]
            )
            started.callback(Job(share, ChildProcess(environment=ONE_THREAD)).stop)


def _compare_ahead(
    guest: Guest, criteria: Criteria, sequences: Sequences, batches: list[Sequence[str]], progress: Progress
) -> None:
    review = guest.open(criteria)
    review.comparer.use_sequences(sequences)
    indexer = Indexer(review)
    for batch in batches:
        indexer.records(batch)
    review.store.cache.flush()

"""The window's child process: it lists the images, fills the index, and watches for changed files."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from queue import Empty
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.clips import Sequences
from hbb2obb_gui.core.jobs import Channel
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.findings.ranking.ranker import Ranker
from hbb2obb_gui.review.comparer import Criteria
from hbb2obb_gui.review.index.entries import Entries
from hbb2obb_gui.review.index.index import Listed, Trained
from hbb2obb_gui.review.index.indexer import Indexer, in_batches
from hbb2obb_gui.review.review import Guest, Review
from hbb2obb_gui.review.tracks.sequences import judge_sequences

LISTED_AT_ONCE = 5_000
RETRAIN_AT_GROWTH = 3  # The ranking is trained again each time the scan has detected this many times more.
WATCH_EVERY_SECONDS = 2.0
JUDGING_SECONDS = 1.5  # How long the index waits to learn which images are frames.
WATCHING_SHARE = 0.05  # The most of the time that goes into looking for changed files.


class StartOver(NamedTuple):
    """Index again under these criteria. News carries the `serial` of the latest such message."""

    serial: int
    criteria: Criteria


class NewDetections(NamedTuple):
    image: str


class ScanEnded(NamedTuple):
    pass


def keep_indexing(guest: Guest, channel: Channel) -> None:
    """Takes the three messages above, and sends (serial, News)."""
    _Service(channel, guest.open()).serve()


class _Service:
    def __init__(self, channel: Channel, review: Review) -> None:
        self._channel, self._review, self._images = channel, review, list[str]()
        self._latest_start: StartOver | None = None
        self._must_restart = False
        self._arrived: dict[str, None] = {}
        self._detected = self._detected_when_trained = 0
        self._ranker: Ranker | None = None
        self._sequences = Sequences()
        self._judging: Future[Sequences] | None = None

    def serve(self) -> None:
        self._list(self._review.dataset.iter_images())
        while not self._latest_start:
            self._receive(None)
        while True:
            self._must_restart, self._detected_when_trained = False, self._detected
            serial, criteria = self._latest_start
            self._review.comparer.follow(criteria)
            self._take_sequences(JUDGING_SECONDS)
            indexer = Indexer(self._review)
            for rest in self._work(serial, indexer):
                self._rest(time.monotonic() + rest, serial, indexer)
                if self._must_restart:
                    break
            self._review.store.cache.flush()

    def _list(self, images: Iterator[str]) -> None:
        dataset, batch = self._review.dataset, None
        while batch is None or len(batch) == LISTED_AT_ONCE:
            batch = list(islice(images, LISTED_AT_ONCE))
            self._images += batch
            news = Listed(batch, len(batch) < LISTED_AT_ONCE, dataset.notices, dataset.places_of(batch))
            self._channel.send((0, news))
        judge = partial(judge_sequences, self._review, list(self._images), SILENT)
        self._judging = ThreadPoolExecutor(1).submit(judge)

    def _take_sequences(self, seconds: float) -> bool:
        """Gives whether some have come. Judging may take minutes, and the index doesn't wait for that."""
        if not (self._judging and wait([self._judging], seconds).done):
            return False
        self._sequences, self._judging = self._judging.result(), None
        return bool(self._sequences.clips)

    def _rest(self, until: float, serial: int, indexer: Indexer) -> None:
        """Wait until then, or until the work must start over. New detections are compared meanwhile."""
        while True:
            self._receive(max(0, until - time.monotonic()))
            self._must_restart |= self._take_sequences(0)
            if self._must_restart:
                return
            if self._ranker:  # The sequences are sent before there is one.
                images, self._arrived = list(self._arrived), {}
                for batch in in_batches(images):
                    self._send(serial, indexer, batch)
            if time.monotonic() >= until:
                return

    def _receive(self, seconds: float | None) -> None:
        """Wait that long for a message, and take all that have come."""
        with suppress(Empty):
            message = self._channel.inbox.get(timeout=seconds)
            while True:
                if isinstance(message, StartOver):
                    self._latest_start, self._must_restart = message, True
                elif isinstance(message, NewDetections):
                    self._arrived[message.image] = None
                    self._detected += 1
                    growth = self._detected / (self._detected_when_trained + 2)
                    self._must_restart |= growth >= RETRAIN_AT_GROWTH
                else:
                    self._must_restart |= self._detected > self._detected_when_trained
                message = self._channel.inbox.get_nowait()

    def _work(self, serial: int, indexer: Indexer) -> Iterator[float]:
        """Fill the index, then watch the files for ever. Between its steps, it yields the seconds to rest."""
        review, stamps, sample = self._review, [], b""  # The stamps are by batch.
        for news in indexer.index_all(self._images, self._sequences):
            self._channel.send((serial, news))
            if isinstance(news, Trained):
                self._ranker, sample = news.ranker, news.sample
            elif isinstance(news, Entries):
                stamps.append(news.summaries["stamp"].copy())
            yield 0
        while True:
            yield WATCH_EVERY_SECONDS
            any_changed = False
            review.comparer.places.reload()
            for number, batch in enumerate(in_batches(self._images)):
                began, now = time.monotonic(), np.array(indexer.stamps(batch), stamps[number].dtype)
                if changed := [batch[at] for at in np.flatnonzero(now != stamps[number]).tolist()]:
                    any_changed, stamps[number] = True, now
                    self._send(serial, indexer, changed)
                yield (time.monotonic() - began) / WATCHING_SHARE
            began = time.monotonic()
            if review.dataset.list_again():
                known = set(self._images)
                if added := [image for image in review.dataset.iter_images() if image not in known]:
                    review.dataset.files.take_new_images()
                    self._list(iter(added))
                del known
                self._must_restart = bool(added)
                self._channel.send((serial, indexer.completion(self._images)))
            # Train again if the sample has changed, or the next launch would expect another number of errors.
            if any_changed and not self._must_restart:
                self._must_restart = indexer.train(self._images).sample != sample
            yield 0 if self._must_restart else (time.monotonic() - began) / WATCHING_SHARE

    def _send(self, serial: int, indexer: Indexer, images: Sequence[str]) -> None:
        assert self._ranker
        self._channel.send((serial, indexer.entries(images, self._ranker)))

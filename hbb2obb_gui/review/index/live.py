"""Keep the index in step with a review's own edits, and with the process that fills it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from hbb2obb_gui.core.boxes import NO_TRACK
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.findings.tracks.blocks import Block
from hbb2obb_gui.review.index.entries import Entries
from hbb2obb_gui.review.index.index import Framed, Listed, News

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

# A new place to ignore is applied at once to so many frames on each side. The filling loop gets to the rest.
_FRAMES_REACHED = 1_000
_PUT_AT_ONCE = 50


class IndexUpkeep:
    """Indexing is put off so that a key's result shows at once. `work` then does it, a piece at a time."""

    def __init__(self, review: "Review") -> None:
        self._review, self._index = review, review.index
        self.waiting: dict[str, bool] = {}  # By image: whether its files may have changed too.
        self._changed: set[str] = set()  # Another process can't see these images as they are here.
        self._blocks: dict[Block, None] = {}  # Those with a frame whose labels have changed.

    @property
    def has_work(self) -> bool:
        return bool(self.waiting or self._blocks) or self._index.needs_reranking

    def put_off(self, image: str) -> None:
        self.waiting.setdefault(image, False)

    def look_again(self, images: Iterable[str]) -> None:
        """Their files may have changed."""
        self.waiting |= dict.fromkeys(images, True)

    def work(self) -> None:
        if self._blocks and not self.waiting:
            self.waiting = dict.fromkeys(self._outdated_frames(), False) | self.waiting
            return None
        if not self.waiting:
            return self._index.rerank()
        image, may_have_changed = self.waiting.popitem()
        review = self._review
        if image in review.documents.held and (may_have_changed or not self._is_shown(image)):
            with suppress(ReviewError):  # Saving meets the error again, and then tells or asks.
                review.documents.sync(image)
            if self._is_shown(image):
                review.show(image)
        self.put(image)

    def put(self, image: str) -> None:
        """Index the image now."""
        self._index.put_compared(self._review.as_seen(image))

    def changed(self, images: Sequence[str], progress: Progress) -> None:
        """A step has changed these images, or these label files with no image."""
        self._changed.update(images)
        self._reach_other_frames(images)
        # The next question is chosen at once, and a step in many frames may have changed it much.
        while self._blocks and len(images) > 1:
            images = list(dict.fromkeys([*images, *self._outdated_frames()]))
        for start in range(0, len(images), _PUT_AT_ONCE):
            progress("Updating", start, len(images))
            compared = []
            for image in images[start : start + _PUT_AT_ONCE]:
                if image in self._index.orphans:
                    self._index.orphans[image] = bool(self._review.documents.get(image).records)
                elif self._is_shown(image):
                    self.put_off(image)
                elif image in self._index.numbers:
                    compared.append(self._review.as_seen(image))
            if compared:
                self._index.put_compared(*compared)

    def detections_arrived(self, image: str) -> None:
        store = self._review.store
        if not store.folder or store.cache.failure:  # No other process can see them.
            self._changed.add(image)
            self.look_again([image])

    def take(self, news: News) -> None:
        """Take in news from the loop that fills the index."""
        dataset = self._review.dataset
        if isinstance(news, Listed):
            self._changed.update(self._review.documents.unsaved_images())  # Recovered edits.
            dataset.adopt_places(news.places)
            if self._index.is_complete and news.images:
                dataset.list_again()  # A new image may share another's label file.
                dataset.files.take_new_images()
        self._index.take(news, self._changed)
        comparer = self._review.comparer
        if isinstance(news, Framed):
            comparer.use_sequences(news.sequences)
            self._reach_other_frames(self._review.documents.unsaved_images())
            if (shown := self._review.shown) and news.sequences.place(shown.image):
                self.look_again([shown.image])
        if isinstance(news, Entries):
            comparer.follower.forget(set(news.images) - self._changed)
            for image, track in zip(news.images, news.summaries["highest_track"].tolist(), strict=True):
                if track != NO_TRACK:  # Another program may have given it meanwhile.
                    dataset.track_ids.note(image, track)
            self.look_again(each for each in news.images if each in self._changed or self._is_shown(each))

    def _reach_other_frames(self, images: Iterable[str]) -> None:
        review = self._review
        for image in images:
            if not (place := review.comparer.sequences.place(image)):
                continue
            self._blocks |= dict.fromkeys(Block.around(place))
            if review.comparer.places.take(review.documents.get(image)):
                first = max(place.frame - _FRAMES_REACHED, 0)
                self.look_again(place.clip.images[first : place.frame + _FRAMES_REACHED])

    def _outdated_frames(self) -> list[str]:
        """Those of the next block of which their neighbours now say something else."""
        index, block = self._index, self._blocks.popitem()[0]
        notes = zip(
            block.images(block.frames), self._review.comparer.follower.block_notes(block).frames, strict=True
        )
        images = [
            image for image, each in notes if index.summaries["tracks"][index.numbers[image]] != each.checksum
        ]
        self._changed.update(images)
        self.look_again(filter(self._is_shown, images))
        return images

    def _is_shown(self, image: str) -> bool:
        shown = self._review.shown
        return shown is not None and shown.image == image

"""The one object that the canvas, the gallery and scripts drive. It needs no Qt.

It is a chain of subclasses, one to a module: `position`, `navigation`, `deciding`, `auditing`, `editing`,
`copying`, `proposing`, and this one, which takes in news from the index, the detector and the files. Only its
own methods change it, and each of them returns an `Outcome`.
"""

from collections.abc import Iterable
from contextlib import suppress

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.review.index.entries import Entries
from hbb2obb_gui.review.index.index import Listed, News
from hbb2obb_gui.review.index.indexer import Fitted
from hbb2obb_gui.review.reviewer.outcome import Event, reporting
from hbb2obb_gui.review.reviewer.proposing import Proposing
from hbb2obb_gui.review.settings import remember_thresholds


class Reviewer(Proposing):
    @property
    def has_work(self) -> bool:
        return bool(self._to_index) or self._index.has_more_to_learn

    @reporting
    def work(self) -> None:
        """Do one small piece of the indexing that was put off so that a key's result showed at once."""
        session, waiting = self._session, self._to_index
        if self.image in waiting:
            if waiting.pop(self.image):
                self.look_for_outside_changes()
                self._refresh()
            self._index_current_image()
        elif waiting:
            image, _ = waiting.popitem()
            if image in session.documents.held:
                with suppress(ReviewError):  # Saving meets it again, and then tells or asks.
                    session.documents.sync(image)
            self._index.put_review(self.review_of(image), session.rules.conf)
        else:
            self._index.learn()
        self._note(Event.INDEXED)
        self._enter_queue()

    @reporting
    def take(self, news: News) -> None:
        """Take in news from the process that fills the index."""
        index = self._index
        if isinstance(news, Listed):
            self._session.dataset.adopt_places(news.places)
            if index.is_complete and news.images:
                self._session.dataset.list_again()  # A new image may share another's label file.
                self._session.dataset.take_new_images()
        index.take(news, self._known_here)
        self._note(Event.LISTED if isinstance(news, Listed) else Event.INDEXED)
        if isinstance(news, Listed):
            if index.is_listed and index.images and self.image not in index.numbers:
                self.open(index.images[0])  # The remembered image lies outside the part under review.
        elif isinstance(news, Fitted):
            self._refresh()
        else:
            if isinstance(news, Entries):
                self.look_again(
                    each for each in news.images if each in self._known_here or each == self.image
                )
            self._enter_queue()

    def look_again(self, images: Iterable[str]) -> None:
        """Their files may have changed. `work` reads them."""
        self._to_index |= dict.fromkeys(images, True)

    @reporting
    def detections_arrived(self, image: str) -> None:
        store = self._session.store
        if not store.folder or store.cache.failure:  # No other process can see them.
            self._known_here.add(image)
            self.look_again([image])
        if image == self.image:
            self._refresh()

    @reporting
    def saved(self, images: list[str]) -> None:
        """Saving may have taken another program's changes in."""
        self.look_again(image for image in images if image != self.image)
        self._note(Event.CHANGED)
        if self.image in images:
            self._refresh()
            self._to_index.setdefault(self.image, False)

    @reporting
    def look_for_outside_changes(self) -> None:
        """Look at the current image's files and decisions, and at the files that all images share."""
        documents, shown = self._session.documents, self.review.document
        if self._inputs.is_mid_edit() or self._follow_outside():
            return
        try:
            now = documents.sync(self.image)
        except ReviewError:  # Saving meets it again, and then tells or asks.
            return
        if (now.saved, now.decisions, now.locked) != (shown.saved, shown.decisions, shown.locked):
            self.start_afresh()
            if now.saved != shown.saved and not shown.dirty:
                self._say(f"Reloaded {documents.file_of(self.image)}, which another program changed")

    @reporting
    def set_thresholds(self, conf: float, merge_iou: float) -> None:
        """The current image follows at once, and the others when the index is filled again."""
        self._session.set_thresholds(conf, merge_iou)
        remember_thresholds(self._session.store, self._session.settings)
        self.rules_changed()

    @reporting
    def rules_changed(self) -> None:
        """The thresholds, the classes or the detector have changed."""
        self._index.is_complete = False
        self._judge_again()

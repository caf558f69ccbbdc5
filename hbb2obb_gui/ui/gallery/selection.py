"""The gallery's cursor and selection."""

import numpy as np

from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.review.gallery_items import GalleryItems


class Selection:
    """A range leaves out what has been decided, so "reject a few, then accept all" keeps the rejections."""

    def __init__(self, items: GalleryItems) -> None:
        self._items = items
        self.mask = np.zeros(len(items), dtype=bool)
        self.cursor = self._anchor = 0
        self.go_to(0)

    @property
    def places(self) -> Indices:
        return np.flatnonzero(self.mask)

    def go_to(self, place: int) -> None:
        self.cursor = self._anchor = self._within(place)
        self.mask[:] = False
        self.mask[self.cursor : self.cursor + 1] = True

    def extend_to(self, place: int) -> None:
        self.cursor = self._within(place)
        low, high = sorted((self._anchor, self.cursor))
        waiting = self._items.waiting[low : high + 1]
        self.mask[:] = False
        self.mask[low : high + 1] = waiting if waiting.any() else True

    def toggle(self, place: int) -> None:
        self.cursor = self._anchor = place
        self.mask[place] = not self.mask[place]

    def select_all(self) -> None:
        self.mask = self._items.waiting

    def select(self, places: Indices) -> None:
        self.go_to(int(places[0]))
        self.mask[places] = True

    def advance(self) -> None:
        """Go to the first waiting item after the selection. Among findings, start over at the end."""
        waiting, places = self._items.waiting, self.places
        after = (int(places[-1]) if len(places) else self.cursor) + 1
        if waiting[after:].any():
            self.go_to(after + int(waiting[after:].argmax()))
        else:
            self.go_to(int(waiting.argmax()) if waiting.any() and not self._items.of_boxes else self.cursor)

    def _within(self, place: int) -> int:
        return max(0, min(place, len(self.mask) - 1))

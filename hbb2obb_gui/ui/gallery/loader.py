"""Cut crops on other threads, the most wanted first, and keep the latest."""

import contextlib
import os
import threading
from collections import OrderedDict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.jobs import Channel
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import image_size, read_image
from hbb2obb_gui.ui.gallery.cells import Croppable, crop_picture
from hbb2obb_gui.ui.jobs import QtJob, newest_message

CACHE_BYTES = 160 * 2**20
_THREADS = min(4, max(1, (os.cpu_count() or 1) - 1))
_LARGE_PIXELS = 30_000_000  # Such images are decoded one at a time.


class _Request(NamedTuple):
    items: Croppable
    side: int  # In device pixels.
    ratio: float


class CropLoader(QObject):
    """Crops are known by their place in the items. A null picture stands for an image that can't be read."""

    arrived = Signal(object)  # The places whose crops are ready.

    def __init__(self, parent: QObject, dataset: Dataset) -> None:
        super().__init__(parent)
        self._dataset = dataset
        self._lock, self._large = threading.Lock(), threading.Lock()
        self._request: _Request | None = None
        self.crops: OrderedDict[int, QImage] = OrderedDict()  # Least recently wanted first.
        self._places: set[int] = set()  # Those that the cache has made room for.
        self._wanted: dict[str, list[int]] = {}
        self._busy: set[str] = set()
        self._jobs = [QtJob(self) for _ in range(_THREADS)]
        for job in self._jobs:
            job.heard.connect(self.arrived)
            job.ended.connect(self.forget)

    def start(self) -> None:
        for job in self._jobs:
            if not job.is_running:
                job.start(self._work)

    def forget(self) -> None:
        with self._lock:
            self._request, self._wanted = None, {}
            self.crops.clear()

    def get(self, place: int) -> QImage | None:
        """After a zoom, the crop has its old size until the new one arrives."""
        return self.crops.get(place)

    def want(self, items: Croppable, places: Iterable[int], side: int, ratio: float) -> None:
        """Ask for these crops, the most urgent first, in place of all asked for before."""
        request = _Request(items, round(side * ratio), ratio)
        room = CACHE_BYTES // (4 * request.side**2)
        places = list(islice(places, room))
        with self._lock:
            self._request, self._places, self._wanted = request, set(places), {}
            for place in places:
                crop = self.crops.get(place)
                if crop is None or crop.width() not in (0, request.side):
                    self._wanted.setdefault(items.image(place), []).append(place)
                if crop is not None:
                    self.crops.move_to_end(place)
            to_come = sum(place not in self.crops for place in places)
            while len(self.crops) + to_come > room:
                self.crops.popitem(last=False)
        for job in self._jobs if self._wanted else ():
            job.send(None)

    def _work(self, channel: Channel) -> None:
        while True:
            with self._lock:
                image = next((image for image in self._wanted if image not in self._busy), "")
                if image:
                    self._busy.add(image)
            if not image:
                newest_message(channel)
                continue
            try:
                channel.send(self._cut_crops(image, channel))
            finally:
                self._busy.discard(image)

    def _cut_crops(self, image: str, channel: Channel) -> list[int]:
        """Decode the image once, and cut all that is wanted of it. Gives the places."""
        path, places = self._dataset.image_path(image), []
        with contextlib.ExitStack() as held:
            try:
                width, height = image_size(path)
                if width * height >= _LARGE_PIXELS:
                    held.enter_context(self._large)
                pixels = read_image(path)
            except InputError:
                pixels = None
            while wanted := self._next_wanted(image):
                channel.check()
                request, place = wanted
                crop = QImage() if pixels is None else crop_picture(pixels, place, *request)
                with self._lock:
                    # By now the place may mean another item, or have been scrolled away from.
                    if request == self._request and place in self._places:
                        self.crops[place] = crop
                        places.append(place)
        return places

    def _next_wanted(self, image: str) -> tuple[_Request, int] | None:
        with self._lock:
            if self._request and (places := self._wanted.get(image)):
                return self._request, places.pop(0)
            self._wanted.pop(image, None)
            return None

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
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import Image, image_size, read_image
from hbb2obb_gui.review.gallery_items import GalleryItems
from hbb2obb_gui.ui.gallery.cells import crop_picture
from hbb2obb_gui.ui.jobs import Worker

CACHE_BYTES = 160 * 2**20
_MOST_THREADS = 4
_LARGE_PIXELS = 30_000_000  # Such images are decoded one at a time.


class _Request(NamedTuple):
    items: GalleryItems
    side: int  # In device pixels.
    ratio: float


class CropLoader(QObject):
    """Crops are known by their place in the items. A null picture stands for an image that can't be read."""

    arrived = Signal(list)  # The places whose crops are ready.

    def __init__(self, parent: QObject, dataset: Dataset) -> None:
        super().__init__(parent)
        self._dataset = dataset
        self._lock, self._large = threading.Lock(), threading.Lock()
        self._request: _Request | None = None
        self._crops: OrderedDict[int, QImage] = OrderedDict()  # Least recently wanted first.
        self._wanted: dict[str, list[int]] = {}
        self._busy: set[str] = set()
        self._workers: list[_Cutter] = []
        self.bytes = 0

    def start(self) -> None:
        if not self._workers:
            threads = min(_MOST_THREADS, max(1, (os.cpu_count() or 1) - 1))
            self._workers = [_Cutter(self) for _ in range(threads)]
            for worker in self._workers:
                self.destroyed.connect(worker.stopping.set)
                self.destroyed.connect(worker.wake.set)
                worker.start()

    def stop(self) -> None:
        while self._workers:
            self._workers.pop().stop()
        self.forget()

    def forget(self) -> None:
        with self._lock:
            self._request, self._wanted, self.bytes = None, {}, 0
            self._crops.clear()

    def get(self, place: int) -> QImage | None:
        """After a zoom, the crop has its old size until the new one arrives."""
        return self._crops.get(place)

    def want(self, items: GalleryItems, places: Iterable[int], side: int, ratio: float) -> None:
        """Ask for these crops, the most urgent first, in place of all asked for before."""
        request = _Request(items, round(side * ratio), ratio)
        if self._request and self._request.items is not items:
            self.forget()
        places = list(islice(places, CACHE_BYTES // (4 * request.side**2)))
        with self._lock:
            self._request, self._wanted = request, {}
            for place in places:
                crop = self._crops.get(place)
                if crop is None or crop.width() not in (0, request.side):
                    self._wanted.setdefault(items.image(place), []).append(place)
            for place in filter(self._crops.__contains__, reversed(places)):
                self._crops.move_to_end(place)
        for worker in self._workers if self._wanted else ():
            worker.wake.set()

    def serve(self, worker: Worker) -> bool:
        """Decode one image, and cut all that is wanted of it. Gives False where nothing is wanted."""
        with self._lock:
            image = next((image for image in self._wanted if image not in self._busy), None)
            if image is None:
                return False
            self._busy.add(image)
        served = []
        try:
            with contextlib.ExitStack() as held:
                pixels = self._decode(image, held)
                while wanted := self._next_wanted(image):
                    worker.check()
                    request, place = wanted
                    served.append(place)
                    self._keep(
                        request, place, QImage() if pixels is None else crop_picture(pixels, place, *request)
                    )
        finally:
            with self._lock:
                self._busy.discard(image)
        worker.post(self.arrived.emit, served)
        return True

    def _decode(self, image: str, held: contextlib.ExitStack) -> Image | None:
        path = self._dataset.image_path(image)
        try:
            width, height = image_size(path)
            if width * height >= _LARGE_PIXELS:
                held.enter_context(self._large)
            return read_image(path)
        except InputError:
            return None

    def _next_wanted(self, image: str) -> tuple[_Request, int] | None:
        with self._lock:
            if self._request and (places := self._wanted.get(image)):
                return self._request, places.pop(0)
            self._wanted.pop(image, None)
            return None

    def _keep(self, request: _Request, place: int, crop: QImage) -> None:
        with self._lock:
            if request != self._request:  # Too late: the place may mean another item by now.
                return
            old = self._crops.get(place)
            self._crops[place] = crop
            self.bytes += crop.sizeInBytes() - (0 if old is None else old.sizeInBytes())
            while self.bytes > CACHE_BYTES:
                self.bytes -= self._crops.popitem(last=False)[1].sizeInBytes()


class _Cutter(Worker):
    def __init__(self, loader: CropLoader) -> None:
        super().__init__(loader)
        self._serve = loader.serve

    def work(self) -> None:
        while True:
            self.check()
            if not self._serve(self):
                self.rest()

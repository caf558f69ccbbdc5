"""Decode the image on screen, then those that come next."""

import threading
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.jobs import Job
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import Image, image_size, read_image
from hbb2obb_gui.ui.canvas.picture import Picture, Viewport
from hbb2obb_gui.ui.jobs import Worker

PIXEL_BUDGET = 26_000_000  # Three 4K frames. The next image is decoded whatever it takes of this…
LARGEST_AHEAD = 120_000_000  # …unless it and the current one are larger than this.


class Decoding:
    """Decodes one image, and knows afterwards whether its file is still the same."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._stamp: object = None
        self._result: Picture | str | None = None

    def start(self) -> None:
        """Get a head start in a thread of its own. It needs no Qt application yet."""
        Job(lambda channel: self.result())

    def result(self) -> Picture | str:
        """The picture, or why there is none."""
        with self._lock:
            if self._result is None:
                self._stamp, self._result = file_stamp(self._path), self._decoded()
            return self._result

    def is_current(self) -> bool:
        return self._stamp == file_stamp(self._path)

    def _decoded(self) -> Picture | str:
        try:
            return Picture(read_image(self._path))
        except InputError as error:
            return str(error)
        except MemoryError:
            return f"{self._path} doesn't fit in the free memory. Close other programs, and open it again."


class PictureLoader(Worker):
    ready = Signal(str)

    def __init__(self, parent: QObject, dataset: Dataset, begun: dict[str, Decoding]) -> None:
        super().__init__(parent)
        self._dataset, self._begun = dataset, begun
        self._lock = threading.Lock()
        self._wanted: Sequence[str] = ()
        self._loaded: dict[str, Decoding] = {}
        self._screen: Size | None = None
        self.brightness = 0

    @property
    def screen(self) -> Size | None:
        return self._screen

    @screen.setter
    def screen(self, size: Size) -> None:
        if size != self._screen:
            self._screen = size
            self.wake.set()

    def want(self, images: Sequence[str]) -> None:
        """Most urgent first. Every other picture is let go."""
        with self._lock:
            self._wanted = tuple(dict.fromkeys(images))
        self.wake.set()

    def get(self, image: str) -> Picture | str | None:
        """The picture or why it can't be read; None until that is known."""
        decoding = self._loaded.get(image)
        if decoding and not decoding.is_current():
            with self._lock:
                self._loaded = {other: kept for other, kept in self._loaded.items() if other != image}
            self.wake.set()
            return None
        return decoding.result() if decoding else None

    def pixels(self, image: str) -> Image:
        """For the detector, which needn't decode again what is here."""
        if isinstance(picture := self.get(image), Picture):
            return picture.pixels
        return read_image(self._dataset.image_path(image))

    def work(self) -> None:
        try:
            while True:
                self.check()
                if (image := self._next()) is None:
                    self._render_ahead()
                    self.rest()
                else:
                    decoding = self._decoded(image)
                    with self._lock:
                        self._loaded = self._loaded | {image: decoding}
                    self.post(self.ready.emit, image)
        finally:
            self._loaded = {}

    def _next(self) -> str | None:
        with self._lock:
            wanted = self._wanted
        kept, total = [], 0
        for rank, image in enumerate(wanted):
            total += self._pixel_count(image)
            if rank and total > (LARGEST_AHEAD if rank == 1 else PIXEL_BUDGET):
                break
            kept.append(image)
        with self._lock:
            if wanted is self._wanted:
                self._loaded = {image: self._loaded[image] for image in kept if image in self._loaded}
        return next((image for image in kept if image not in self._loaded), None)

    def _render_ahead(self) -> None:
        """Again, for the pictures that were left zoomed in, or decoded while the canvas had another size."""
        for picture in map(self.get, self._wanted[1:]):
            if isinstance(picture, Picture):
                self._render(picture)

    def _render(self, picture: Picture) -> None:
        if self.screen:
            picture.rendering(Viewport.fitting(self.screen, picture.size), self.brightness)

    def _pixel_count(self, image: str) -> int:
        picture = self.get(image)
        try:
            width, height = (
                picture.size if isinstance(picture, Picture) else image_size(self._dataset.image_path(image))
            )
        except InputError:
            return 0
        return width * height

    def _decoded(self, image: str) -> Decoding:
        decoding = self._begun.pop(image, None) or Decoding(self._dataset.image_path(image))
        if isinstance(picture := decoding.result(), Picture):
            self._render(picture)
        return decoding

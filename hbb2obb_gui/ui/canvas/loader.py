"""Decode the image on screen, then those that come next."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.jobs import Channel, Job
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.images import Image, image_size, read_image
from hbb2obb_gui.ui.canvas.picture import Picture, Viewport
from hbb2obb_gui.ui.jobs import QtJob, newest_message

PIXEL_BUDGET = 26_000_000  # Three 4K frames. The next image is decoded whatever it takes of this…
LARGEST_AHEAD = 120_000_000  # …unless it and the current one are larger than this.


class Decoded(NamedTuple):
    path: Path
    stamp: object
    picture: Picture | str  # Text says why there is none.

    def is_current(self) -> bool:
        return self.stamp == file_stamp(self.path)


def decode(path: Path) -> Decoded:
    stamp = file_stamp(path)
    try:
        return Decoded(path, stamp, Picture(read_image(path)))
    except InputError as error:
        return Decoded(path, stamp, str(error))
    except MemoryError:
        text = f"{path} doesn't fit in the free memory. Close other programs, and open it again."
        return Decoded(path, stamp, text)


class PictureLoader(QtJob):
    """`heard` names each image that has been decoded."""

    def __init__(self, parent: QObject, dataset: Dataset, begun: dict[str, Job[Decoded]]) -> None:
        """It starts with the images whose decoding has `begun`."""
        super().__init__(parent)
        self._dataset, self._begun = dataset, begun
        self._wanted = tuple(begun)
        self._loaded: dict[str, Decoded] = {}  # Only the loader's thread changes it.
        self._screen: Size | None = None
        self._brightness = 0
        self.start(self._work)

    def want(self, images: Sequence[str]) -> None:
        """Most urgent first. Every other picture is let go."""
        self._wanted = tuple(dict.fromkeys(images))
        self._wake()

    def render_for(self, screen: Size, brightness: int) -> None:
        """Have the next pictures ready for a canvas of this size."""
        if (screen, brightness) != (self._screen, self._brightness):
            self._screen, self._brightness = screen, brightness
            self._wake()

    def get(self, image: str) -> Picture | str | None:
        """The picture or why it can't be read; None until that is known."""
        decoded = self._loaded.get(image)
        if decoded and not decoded.is_current():
            self._wake()
            return None
        return decoded.picture if decoded else None

    def pixels(self, image: str) -> Image:
        """For the detector, which needn't decode again what is here."""
        if isinstance(picture := self.get(image), Picture):
            return picture.pixels
        return read_image(self._dataset.image_path(image))

    def _wake(self) -> None:
        self.send(None)

    def _work(self, channel: Channel) -> None:
        try:
            while True:
                channel.check()
                if missing := self._keep_wanted():
                    self._load(missing[0])
                    channel.send(missing[0])
                    continue
                for image in self._wanted[1:]:  # They may have been left zoomed in.
                    self._render(self.get(image))
                newest_message(channel)
        finally:
            self._loaded = {}

    def _keep_wanted(self) -> list[str]:
        """Let go of the pictures that are outdated or beyond the budget. Gives the images to decode."""
        kept, total = [], 0
        for rank, image in enumerate(self._wanted):
            total += self._pixel_count(image)
            if rank and total > (LARGEST_AHEAD if rank == 1 else PIXEL_BUDGET):
                break
            kept.append(image)
        self._loaded = {
            image: decoded
            for image, decoded in self._loaded.items()
            if image in kept and decoded.is_current()
        }
        return [image for image in kept if image not in self._loaded]

    def _load(self, image: str) -> None:
        begun = self._begun.pop(image, None)
        decoded = begun.finish() if begun else decode(self._dataset.image_path(image))
        self._render(decoded.picture)
        self._loaded[image] = decoded

    def _render(self, picture: Picture | str | None) -> None:
        if self._screen and isinstance(picture, Picture):
            picture.rendering(Viewport.fitting(self._screen, picture.size), self._brightness)

    def _pixel_count(self, image: str) -> int:
        picture = self.get(image)
        try:
            width, height = (
                picture.size if isinstance(picture, Picture) else image_size(self._dataset.image_path(image))
            )
        except InputError:
            return 0
        return width * height

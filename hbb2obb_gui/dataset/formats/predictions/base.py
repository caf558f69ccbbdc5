"""What every kind of ready-made predictions supplies."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Mask, Size
from hbb2obb_gui.core.messages import Message, Place
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.predictions.layouts import USUAL, Layout
from hbb2obb_gui.dataset.formats.readings import ImageReading, Reading, Stated
from hbb2obb_gui.dataset.image_header import image_header

COLUMNS = "prediction_columns"  # The option.
Found = tuple[Boxes | None, list[Message]]  # By falling confidence, or None; and the problems.


class Predictions(ABC):
    names: dict[int, str]
    are_names_assumed = False  # They are an annotations file's categories, which the ids may not follow.
    names_only_those_found = False  # Any name that the dataset lacks has boxes, which would go unseen.
    are_ids_made_up = False  # Only the names are in its files.
    counts_from_zero = False  # Its format is known to number classes so.
    layout = USUAL

    def __init__(self) -> None:
        self.notices: list[str] = []
        self.read_once: list[Path] = []  # The files whose changes `stamp` doesn't show.

    def use_names(self, names: dict[int, str]) -> None:
        self.names = names

    def stamp(self, image: str) -> object:
        """Plain values that stand for the image's predictions as they are now. None where it has none."""
        try:
            return self._stamp(image)
        except InputError as error:
            return str(error)

    def read(self, image: str, size: Size, stamp: object = None) -> Found:
        """With a `stamp`, as they were then."""
        try:
            return self._read(image, size, stamp)
        except InputError as error:
            return None, [Message(f"its predictions are not used: {error}", Place(image))]

    @abstractmethod
    def _stamp(self, image: str) -> object: ...

    @abstractmethod
    def _read(self, image: str, size: Size, stamp: object) -> Found: ...

    @property
    @abstractmethod
    def is_unscored(self) -> bool:
        """Whether it has no confidences, like a second annotator's labels."""

    @abstractmethod
    def unmatched(self, images: Sequence[str]) -> list[str]:
        """The predictions that name none of `images`."""

    @abstractmethod
    def other_layouts(self) -> Iterable[Layout]:
        """What the numbers may mean, if the usual reading doesn't fit the labels."""

    def check_layout(self) -> None:
        """Called where the columns are stated, or no other layout fits the labels better."""
        return


def in_pixels(stated: Stated, columns: Columns | None, image: Path) -> tuple[Boxes, list[str]]:
    """From a file's order and units, as labels are read. With words for what is left out or resized."""
    size, faults = stated.header.size, list[str]()
    boxes = replace(stated.boxes, bounds=stated.bounds(columns))
    boxes = without(boxes, boxes.sides.min(axis=1) < 0, "a negative size", faults)
    header, is_other_size = stated.header, stated.size not in (None, size)
    if is_other_size:
        with contextlib.suppress(InputError):
            header = image_header(image)  # It may be turned.
    reading = ImageReading.of(Stated(boxes, stated.size, header), Reading())
    if stated.size and is_other_size:
        theirs, real = (" × ".join(map(str, each)) for each in (stated.size, size))
        outcome = ", to which its boxes are fitted" if reading.moves else ""
        faults.append(f"it gives {image.name} as {theirs}, but that is {real}{outcome}")
    return Boxes.of(list(map(reading.box, boxes))) if reading.moves else boxes, faults


def without(boxes: Boxes, are_unfit: Mask, cause: str, faults: list[str]) -> Boxes:
    if not are_unfit.any():
        return boxes
    faults.append(f"{counted(are_unfit.sum(), 'box', 'boxes')} left out, with {cause}")
    return boxes[~are_unfit]

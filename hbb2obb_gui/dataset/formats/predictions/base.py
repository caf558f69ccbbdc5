"""What every kind of ready-made predictions supplies."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message, Place
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.predictions.layouts import USUAL, Layout
from hbb2obb_gui.dataset.formats.readings import ImageReading, Reading, Stated
from hbb2obb_gui.dataset.image_header import Header, image_header

COLUMNS = "prediction_columns"  # The option.
Found = tuple[Boxes | None, list[Message]]  # By falling confidence, or None; and the problems.


class Predictions(ABC):
    names: dict[int, str]
    are_names_assumed = False  # They are an annotations file's categories, which the ids may not follow.
    names_only_those_found = False  # Any name that the dataset lacks has boxes, which would go unseen.
    layout = USUAL

    def __init__(self) -> None:
        self.notices: list[str] = []
        self.read_once: list[Path] = []  # The files whose changes `stamp` doesn't show.

    @property
    @abstractmethod
    def is_unscored(self) -> bool:
        """Whether it has no confidences, like a second annotator's labels."""

    @abstractmethod
    def stamp(self, image: str) -> object:
        """Plain values that stand for the image's predictions as they are now. None where it has none."""

    @abstractmethod
    def read(self, image: str, size: Size, stamp: object = None) -> Found:
        """With a `stamp`, as they were then."""

    @abstractmethod
    def unmatched(self, images: Sequence[str]) -> list[str]:
        """The predictions that name none of `images`."""

    @abstractmethod
    def other_layouts(self) -> Iterable[Layout]:
        """What the numbers may mean, if the usual reading doesn't fit the labels."""

    def layout_of(self, columns: Columns) -> Layout:
        return self.layout._replace(columns=columns)

    def check_usual_layout(self) -> None:
        """Called where no other layout is stated, or fits better."""
        return


def not_used(image: str, error: Exception) -> Found:
    return None, [Message(f"its predictions are not used: {error}", Place(image))]


def in_pixels(boxes: Boxes, stated_size: Size | None, size: Size, image: Path) -> tuple[Boxes, list[str]]:
    """From a file's units, as labels are read. With words for a stated size that isn't the image's."""
    header, is_other_size = Header("", size), stated_size not in (None, size)
    if is_other_size:
        with contextlib.suppress(InputError):
            header = image_header(image)
    reading = ImageReading.of(Stated(boxes, stated_size, header), Reading())
    boxes = Boxes.of(list(map(reading.box, boxes))) if reading.moves else boxes
    if not (stated_size and is_other_size):
        return boxes, []
    stated, real = (" × ".join(map(str, each)) for each in (stated_size, size))
    outcome = ", to which its boxes are fitted" if reading.moves else ""
    return boxes, [f"it gives {image.name} as {stated}, but that is {real}{outcome}"]

"""The labels of an image, whatever their format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from hbb2obb_gui.boxes import NO_BOXES, Box, Boxes, Form, Outline
from hbb2obb_gui.dataset.labels.notation import Units
from hbb2obb_gui.errors import Problem
from hbb2obb_gui.geometry import Floats, Indices, Size


class Labels(ABC):
    """Immutable. A format cuts its text into lines, each of which holds one box or none.

    Edits, undo, the journal and reconciling know only those lines, so an untouched one keeps its bytes.
    A line may be any piece of text, such as an XML element. Boxes are in pixels.
    """

    lines: tuple[str, ...]
    box_lines: Indices  # Each box's place among the lines.
    has_details = False  # A line may say more than its box shows.

    @property
    @abstractmethod
    def units(self) -> Units: ...

    @property
    @abstractmethod
    def problems(self) -> list[Problem]: ...

    @property
    @abstractmethod
    def unread_shapes(self) -> str | None:
        """Words for the rows that `boxes` leaves out, if any. A plain box must not be added beside them."""

    @property
    def form(self) -> Form:
        """What a new box is written as."""
        return Form.UPRIGHT

    @abstractmethod
    def boxes(self, size: Size) -> Boxes: ...

    def regions(self, size: Size) -> Boxes:
        """The crowd regions, whose objects aren't labelled one by one. They are not among `boxes`."""
        return NO_BOXES

    def marks(self) -> list[Mapping[str, bool]]:
        """Per box, those of `difficult`, `truncated`, `occluded` and `iscrowd` that its file states."""
        return [{}] * len(self.box_lines)

    def place_of(self, line: int) -> str:
        """Words that tell the user where this line is in its file."""
        return f"line {line + 1}"

    def holds_anything(self, lines: Iterable[str]) -> bool:
        """Whether a file of these lines would say more than no file does."""
        return any(lines)

    @abstractmethod
    def box_of(self, line: str, size: Size) -> Box | None:
        """What the line would hold among these labels."""

    @abstractmethod
    def line_classes(self) -> list[int | None]:
        """The class of each line that has one, also where its shape isn't read."""

    @abstractmethod
    def unread_fields(self) -> int:
        """How many boxes carry more than a class and a shape."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @abstractmethod
    def with_lines(self, lines: Iterable[str]) -> "Labels": ...

    @abstractmethod
    def renumbered(self, mapping: Mapping[int, int]) -> "Labels":
        """Only classes change. The lines of a class that `mapping` lacks are deleted."""

    @abstractmethod
    def new_line(self, box: Box, size: Size) -> str:
        """In the form of its neighbours, and clipped to the image."""

    @abstractmethod
    def changed_line(
        self,
        line: str,
        size: Size | None,
        *,
        class_id: int | None = None,
        bounds: Floats | None = None,
        outline: Outline | None = None,
    ) -> str:
        """A box's line with another class or place. The unchanged fields keep their text.

        `bounds` act as in `Box.placed`. `outline` gives an oriented box's new corners instead.
        Raises InputError, with words for the annotator, where the line can't take the change.
        """

    @abstractmethod
    def scored_line(self, line: str, score: float) -> str:
        """A box's line with this score, if it has room for one."""

"""The labels of an image, whatever their format."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, Self

from hbb2obb_gui.core.boxes import NO_BOXES, NO_TRACK, Box, Boxes, Form, Outline
from hbb2obb_gui.core.geometry import Floats, Indices, Size
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.dataset.labels.diff import LineEdit, Step, replayed
from hbb2obb_gui.dataset.labels.objects import FieldPath, Fields, Key, LabelObject
from hbb2obb_gui.dataset.labels.tracks import Numbering

NO_TRACKS = "These labels hold no track ids."


class Units(StrEnum):
    PIXELS = "pixels"
    NORMALIZED = "normalized"
    PERCENT = "percent"


class Labels(ABC):
    """Immutable. A format cuts its text into lines, each of which holds one box or none.

    Edits and the journal know only those lines, so an untouched one keeps its bytes. The diff and the merge
    see each as a `LabelObject`. A line may be any piece of text, such as an XML element. Boxes are in pixels.
    """

    lines: tuple[str, ...]
    box_lines: Indices  # Each box's place among the lines.
    numbering: Numbering
    ends_at_edge = True  # Whether boxes should stay inside the image. New ones are then clipped.

    @property
    def units(self) -> Units:
        return Units.PIXELS

    @property
    @abstractmethod
    def problems(self) -> list[Message]: ...

    @property
    def unread_shapes(self) -> str | None:
        """Words for the rows that `boxes` leaves out, if any. A plain box must not be added beside them."""
        return None

    @property
    @abstractmethod
    def form(self) -> Form:
        """What a new box is written as."""

    @abstractmethod
    def boxes(self, size: Size) -> Boxes: ...

    def regions(self, size: Size) -> Boxes:
        """The crowd regions, whose objects aren't labelled one by one. They are not among `boxes`."""
        return NO_BOXES

    @property
    def holds_tracks(self) -> bool:
        """Whether a new line takes a track id. An empty file goes by the dataset's others."""
        return False

    def unused_track(self) -> int:
        """An id for a new object, which no frame has. Each call gives another. NO_TRACK if ids aren't held.

        For a file for each image, the first call reads all those of its folder.
        """
        return self.numbering.unused(max([0, *self._tracks_in_use()]) + 1) if self.holds_tracks else NO_TRACK

    def _free_track(self, wanted: int) -> int:
        """Two boxes of a frame can't share an id."""
        return self.unused_track() if wanted == NO_TRACK or wanted in self._tracks_in_use() else wanted

    def _tracks_in_use(self) -> list[int]:
        return [*self.boxes((1, 1)).track_ids.tolist(), *self.regions((1, 1)).track_ids.tolist()]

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
    def object_of(self, line: str, size: Size) -> LabelObject: ...

    def is_unfinished(self, line: str) -> bool:
        """Whether it is a new object's, whose further fields its file fills in at the save."""
        return False

    def objects(self, size: Size) -> list[LabelObject]:
        """One for each line."""
        return [self.object_of(line, size) for line in self.lines]

    def steps(self, edits: Iterable[LineEdit], size: Size) -> list[Step]:
        return [
            Step(position, *(None if line is None else self.object_of(line, size) for line in lines))
            for position, *lines in edits
        ]

    def edited(self, edits: Iterable[LineEdit]) -> "Labels":
        return self.with_lines(replayed(self.lines, edits))

    def own_edits(self, edits: Sequence[LineEdit], size: Size) -> Sequence[LineEdit]:
        """Edits from the journal, which an earlier release may have made for lines that it cut otherwise."""
        return edits

    def edit_with_class_ids(self, edit: LineEdit, new_ids: Mapping[int, int]) -> LineEdit:
        old, new = (line and self.with_lines([line]).with_class_ids(new_ids).lines[0] for line in edit[1:])
        return LineEdit(edit.position, old, new)

    def in_units(self, units: str) -> "Labels":
        """Labels that read lines in these units: another program may have changed the file's."""
        return self

    @property
    def image_fields(self) -> Fields:
        """What the file says of the image outside its lines, such as labelme's `flags`."""
        return {}

    def with_image_fields(self, values: Mapping[FieldPath, Any]) -> Self:
        """None removes a field."""
        return self

    @abstractmethod
    def with_fields(self, line: str, source: LabelObject, keys: Collection[Key], size: Size) -> str:
        """The line with these fields as `source` has them. All else keeps its text."""

    def adopted(self, other: LabelObject, size: Size) -> str:
        """A line for these labels, of an object in another version of them."""
        return other.line

    @abstractmethod
    def copied_line(self, original: LabelObject, box: Box, size: Size) -> str:
        """A new object at `box` with all of the original's fields, but for the ids that it can't share."""

    @abstractmethod
    def with_class_ids(self, new_ids: Mapping[int, int]) -> "Labels":
        """The same labels under names that have been given other ids."""

    @abstractmethod
    def line_classes(self) -> list[int | None]:
        """The class of each line that has one, also where its shape isn't read."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @abstractmethod
    def with_lines(self, lines: Iterable[str]) -> "Labels": ...

    @abstractmethod
    def renumbered(self, mapping: Mapping[int, int]) -> "Labels":
        """Only classes change. The lines of a class that `mapping` lacks are deleted."""

    def renamed(self, names: Mapping[int, str | None]) -> Self:
        """With new names, where the lines hold names. The lines of a class named None are deleted."""
        return self

    @abstractmethod
    def new_line(self, box: Box, size: Size) -> str:
        """In the form of its neighbours, and clipped to the image.

        Where ids are held it takes `box.track` or, if that is none or this image has it, an unused one.
        """

    @abstractmethod
    def changed_line(
        self,
        line: str,
        size: Size | None,
        *,
        class_id: int | None = None,
        bounds: Floats | None = None,
        outline: Outline | None = None,
        track: int | None = None,
    ) -> str:
        """A box's line with another class, place or track id. The unchanged fields keep their text.

        `bounds` act as in `Box.placed`. `outline` gives an oriented box's new corners instead.
        Raises InputError, with words for the annotator, where the line can't take the change.
        """

    def scored_line(self, line: str, score: float) -> str:
        """A box's line with this score, if it has room for one."""
        return line

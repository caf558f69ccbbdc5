"""What tables and JSON lines share: an object is a class, four numbers and further fields.

Its line holds them as JSON, whatever the file's columns, so that it stays valid when another program saves
the file differently.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hbb2obb_gui.core.boxes import Box, Frame
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import BAD_NUMBER, MARKS, Annotation, annotation_of, track_in
from hbb2obb_gui.dataset.formats.base import ImageFacts
from hbb2obb_gui.dataset.formats.columns import ANY_FORM, BoxForm
from hbb2obb_gui.dataset.formats.json_text import with_numbers
from hbb2obb_gui.dataset.formats.named import MASKED, NamedLabels
from hbb2obb_gui.dataset.formats.numbers import are_whole, edges_of, number, spelt
from hbb2obb_gui.dataset.formats.shared import SharedFile
from hbb2obb_gui.dataset.formats.yolo.labels import LARGEST_NORMALIZED
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.labels.objects import Field, FieldPath, Key, Role, says_something
from hbb2obb_gui.dataset.text import decode, line_end, path_parts, split_lines

ID, SCORE, WIDTH, HEIGHT, SPLIT, FOLDER = "id", "score", "width", "height", "split", "folder"
ONLY_CLASS = "0"  # Of the boxes in a file that states none. A names file can name it.
NO_CLASSES = "This file states no classes, so its boxes all have one. Give it a class column, or export it."
IDS = (ID, "bbox_id")
_BOX = ("box", "numbers")
_UNDERSTOOD = (*IDS, WIDTH, HEIGHT, SPLIT, FOLDER)
_ATTACHED = ("segmentation", "mask", "polygon", "keypoints")
_ROLES = dict.fromkeys(IDS, Role.ID) | dict.fromkeys(_ATTACHED, Role.ATTACHED) | {SCORE: Role.DERIVED}


class Record(NamedTuple):
    name: str | None  # None where the file states no classes.
    numbers: list[str]
    forms: list[str]  # The names of the `BoxForm`s that they may have.
    fields: dict[str, Any]
    of_image: dict[str, str] | None  # What its row says of the image. None for a new object.

    @classmethod
    def of(cls, line: str) -> "Record":
        return cls._make(json.loads(line))

    @property
    def line(self) -> str:
        return json.dumps(self)

    @property
    def values(self) -> list[float]:
        return list(map(number, self.numbers))

    @property
    def all_fields(self) -> dict[str, Any]:
        return (self.of_image or {}) | self.fields

    def in_form(self, forms: Sequence[BoxForm]) -> "Record":
        """For a file that states its boxes otherwise than the one that a new object was modelled on."""
        own = BoxForm[self.forms[0]]
        if own is forms[0] or len(forms) > 1 or len(self.numbers) != 4:
            return self
        return self.at(forms[0].numbers(own.frame(self.values)[:4]))._replace(forms=[forms[0].name])

    def at(self, values: Sequence[float]) -> "Record":
        """With new numbers, which are spelt as the old ones."""
        decimals = 0 if are_whole(self.numbers) else self.decimals
        return self._replace(numbers=list(map(spelt, values, self.numbers, [decimals] * 4)))

    @property
    def decimals(self) -> int:
        return 6 if max(self.values) <= LARGEST_NORMALIZED else 2


_PLAIN = Record("", ["0"] * 4, [form.name for form in ANY_FORM], {}, None)
# How a line finds the row that it was: unchanged, with its box, with its other fields, or at least not new.
_LIKENESSES: tuple[Callable[[Record], object], ...] = (
    lambda record: record.line,
    lambda record: record.of_image is not None and str(record.numbers),
    lambda record: record.of_image is not None and str((record.name, record.fields)),
    lambda record: record.of_image is not None and str(record.fields),
    lambda record: record.of_image is not None,
)


def part_of(lines: Iterable[str]) -> bytes:
    return "\n".join(lines).encode()


def lines_in(part: bytes | None) -> list[str]:
    return (part or b"").decode().splitlines()


class RecordLabels(NamedLabels):
    plain = _PLAIN  # What a new object follows where there is no other.

    def _read(self, content: bytes | None) -> tuple[str, ...]:
        self.stated_size = self.context.picture.stated_size if self.context.picture else None
        return tuple(lines_in(content))

    def to_bytes(self) -> bytes:
        return part_of(self.lines)

    def is_unfinished(self, line: str) -> bool:
        return Record.of(line).of_image is None

    def place_of(self, line: int) -> str:
        picture = self.context.picture
        return super().place_of(line) + (f" of {picture.path}" if picture else "")

    def _annotation(self, line: str) -> Annotation:
        record = Record.of(line)
        name = ONLY_CLASS if record.name is None else record.name
        forms = tuple(BoxForm[each] for each in record.forms)
        fields = {key: value for key, value in record.all_fields.items() if key not in _UNDERSTOOD}
        # Open Images has -1 where it doesn't know.
        fields |= {mark: None for mark in MARKS if fields.get(mark) == "-1"}
        if len(record.numbers) != 4:
            annotation = annotation_of(name, None, fields)
            return annotation._replace(fault=BAD_NUMBER) if record.numbers else annotation
        if len(forms) == 1:
            return annotation_of(name, forms[0].frame(record.values), fields)
        return annotation_of(name, Frame._make([*record.values, 0]), fields)._replace(forms=forms)

    def _details(self, line: str) -> dict[Key, Field]:
        record = Record.of(line)
        track_field = track_in(record.fields)[0]
        fields: dict[Key, Field] = {
            (key,): Field(value, _ROLES.get(key, Role.PLAIN))
            for key, value in record.fields.items()
            if says_something(value) or ((key in IDS or key in track_field) and value not in (None, ""))
        }
        return fields | {_BOX: Field(record.numbers, Role.BOX)}

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        record, theirs = Record.of(line), Record.of(source) if source else _PLAIN
        if path == _BOX:
            return record._replace(numbers=theirs.numbers, forms=theirs.forms).line
        if path[0] in theirs.fields:
            record.fields[path[0]] = theirs.fields[path[0]]
        else:
            record.fields.pop(path[0], None)
        return record.line

    def _with_track(self, line: str, path: FieldPath, track: int) -> str:
        record = Record.of(line)
        record.fields[path[0]] = with_numbers(record.fields[path[0]], [track])
        return record.line

    def _named(self, line: str, name: str) -> str:
        record = Record.of(line)
        if record.name is None and name != ONLY_CLASS:
            raise InputError(NO_CLASSES)
        return line if record.name is None else record._replace(name=name).line

    def _placed(self, line: str, old: Box, new: Box) -> str:
        record, values = Record.of(line), new.bounds.tolist()
        if any(says_something(record.fields.get(key)) for key in _ATTACHED):
            raise InputError(MASKED)
        if len(record.forms) == 1:
            form = BoxForm[record.forms[0]]
            if are_whole(record.numbers):
                values = list(BoxForm.CORNERS.frame(edges_of(new, whole=True))[:4])
            values = list(form.numbers(values))
        return record.at(values).line

    def _with_movable_shape(self, line: str, box: Box) -> str:
        record = Record.of(line)
        return record._replace(fields={k: v for k, v in record.fields.items() if k not in _ATTACHED}).line

    def _as_new(self, line: str) -> str:
        return Record.of(super()._as_new(line))._replace(of_image=None).line

    def _new(self, like: str | None, box: Box) -> str:
        """Its file fills in the further fields."""
        record = Record.of(like) if like else self.plain
        return self._placed(record._replace(fields={}, of_image=None).line, box, box)


class RecordFile(SharedFile):
    """A text file whose images' parts are records."""

    def _lines_of(self, content: bytes, *, guess: bool) -> list[str]:
        """Each has a line end, so that any can be followed by a new one."""
        text, self._encoding = decode(content, self.context.file, self.context.codec, guess=guess)
        lines, self._is_ended = split_lines(text), text.endswith(("\n", "\r"))
        self._end = line_end("".join(lines[:1])) or "\n"
        if lines and not self._is_ended:
            lines[-1] += self._end
        return lines

    def _bytes_of(self, lines: Iterable[str]) -> bytes:
        text = "".join(lines)
        return self._encoding.encode(text if self._is_ended else text.removesuffix(line_end(text)))

    def _name_of(self, picture: ImageFacts | None, names: Collection[str]) -> str:
        """For an image that is to be listed, with the folders and the suffix that the other `names` have."""
        if not picture:
            raise InputError(f"An image that {self.context.file} is to list can't be read. Bring it back.")
        if picture.path in names:
            return picture.path
        *folders, file = picture.path.split("/")
        leads = dict.fromkeys(name[: max(name.rfind("/"), name.rfind("\\")) + 1] for name in names)
        fitting = [lead for lead in leads if not folders or path_parts(lead)[-len(folders) :] == folders]
        lead = fitting[0] if len(fitting) == 1 else picture.path.removesuffix(file)
        has_suffix = not names or any(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
        bare = lead + (file.rpartition(".")[0] or file)
        return lead + file if has_suffix or bare in self.images else bare


def paired(old: Sequence[Record], new: list[Record]) -> tuple[dict[int, Record], list[Record]]:
    """What the old records have become, by their positions; and the new ones that none has become."""
    became: dict[int, Record] = {}
    for likeness in _LIKENESSES:
        alike, left = defaultdict[object, list[int]](list), []
        for at in reversed(range(len(old))):
            if at not in became:
                alike[likeness(old[at])].append(at)
        for record in new:
            if same := alike[likeness(record)]:
                became[same.pop()] = record
            else:
                left.append(record)
        new = left
    return became, new


def measures(form: BoxForm, numbers: Sequence[float]) -> list[float]:
    """What a further field may repeat of a box. Its sides may count both edges. The area comes last."""
    xc, yc, width, height = bounds = form.frame(numbers)[:4]
    return [*BoxForm.CORNERS.numbers(bounds), xc, yc, width, height, width + 1, height + 1, width * height]


def agree(stated: float, measure: float) -> bool:
    """To the rounding of pixels, or of normalised numbers."""
    return math.isclose(
        stated, measure, rel_tol=0.002, abs_tol=0.51 if abs(measure) > LARGEST_NORMALIZED else 1e-4
    )


def are_ids(names: Iterable[str]) -> bool:
    return all(re.fullmatch("0|[1-9][0-9]{0,4}", name) for name in names)


def companions_of(name: str, known: Mapping[str, Mapping[Any, Any]]) -> dict[Any, Any]:
    """The fields that follow a class, such as its id, of those `known`. A new class gets the next id."""
    if name in known:
        return dict(known[name])
    fields: dict[Any, Any] = {}
    for key, example in next(iter(known.values()), {}).items():
        values = [str(each.get(key)) for each in known.values()]
        ids = [int(value) for value in values if are_ids([value])]
        fields[key] = type(example)(max(ids) + 1) if are_ids([str(example)]) else name
    return fields

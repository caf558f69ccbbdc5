"""The `metadata.jsonl` of a Hugging Face image folder: a line of JSON for each image, with its `objects`."""

import contextlib
import copy
import json
import math
import re
import textwrap
from collections.abc import Container, Iterable, Mapping, Sequence, Set
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import MARKS
from hbb2obb_gui.dataset.formats.base import ANNOTATION_FOLDERS, Context, ImageEntry, ImageFacts
from hbb2obb_gui.dataset.formats.columns import ANY_FORM, BoxForm
from hbb2obb_gui.dataset.formats.json_text import blanked, dumps_like, object_in
from hbb2obb_gui.dataset.formats.numbers import number, spelt, stated_size
from hbb2obb_gui.dataset.formats.records import (
    IDS,
    ONLY_CLASS,
    SCORE,
    Record,
    RecordFile,
    RecordLabels,
    agree,
    are_ids,
    companions_of,
    lines_in,
    measures,
    part_of,
)
from hbb2obb_gui.dataset.formats.shared import Part, SharedFile, SharedFormat
from hbb2obb_gui.dataset.text import MEGABYTE, decode, head_and_tail, read_bytes

Entry = dict[str, Any]  # An image's line or one of its objects, as `json` gives it.
_NAME, _OBJECTS, _AREA, _IMAGE_ID = "file_name", "objects", "area", "image_id"
_BOXES = ("bbox", "bboxes", "boxes", "box")
_CLASSES = (
    *("category", "categories", "label", "labels", "class", "classes", "category_name", "class_name"),
    *("category_id", "category_ids", "class_id", "name"),
)
_SAMPLED_AREAS = 200
_OF_EVERY_IMAGE = {_NAME, _OBJECTS, _IMAGE_ID, "width", "height"}
_SIGN = re.compile(rb'"objects"\s*:\s*\[?\s*\{[^\n]*?"(?:bbox|bboxes|boxes|box)"\s*:')
_CLASS_LABEL = re.compile(
    r"name: objects\n.*?^(?P<lead> +)class_label:\n(?P<names>(?:(?P=lead) [^\n]*\n)+)",
    re.DOTALL | re.MULTILINE,
)
_SCORES = re.compile(rb'"(?:scores?|confidence)"\s*:\s*(\[[^]]*|[^,}]*)')


class MetadataFile(RecordFile):
    def __init__(self, format: SharedFormat, content: bytes, context: Context) -> None:
        super().__init__(format, context)
        self._lines = self._as_read = self._lines_of(content, guess=False)
        self._places, self.images = dict[str, int](), {}
        self._example: Entry = {"bbox": [], "categories": 0}  # The first object.
        self._model = json.dumps({_NAME: "", _OBJECTS: {}})  # Its line.
        self._companions: dict[str, Entry] = {}  # By class: its fields, such as its name and its id.
        self._next_ids = dict.fromkeys((*IDS, _IMAGE_ID), 0)
        self._forms, self._areas = list(ANY_FORM), list[tuple[float, list[float]]]()
        for at, line in enumerate(self._lines):
            if line.strip():
                self._take(at, object_in(line, context.file, at + 1))
        # Areas tell corners from sizes, unless they are those of masks.
        self._forms = list(filter(self._gives_areas, ANY_FORM)) or self._forms

    def part(self, image_id: str) -> bytes | None:
        entry = json.loads(self._lines[self._places[image_id]])
        if entry.get(_OBJECTS) is None:
            return None
        return part_of(self._record(each).line for each in _objects_in(entry))

    def class_names(self) -> list[str]:
        names = set(self._companions) if self._lines is self._as_read else set(super().class_names())
        return sorted(filter(None, names))

    def with_parts(self, parts: Sequence[Part], others: Sequence[Self] = ()) -> tuple[Self, list[str]]:
        new, ids = copy.copy(self), []
        new._lines, new._places, new.images = list(self._lines), dict(self._places), dict(self.images)
        new._companions, new._next_ids = dict(self._companions), dict(self._next_ids)
        for other in others:
            if not new._companions:
                new._example, new._model = other._example, other._model
            if other._example.keys() == new._example.keys():
                new._companions = other._companions | new._companions
            new._next_ids = {key: max(own, other._next_ids[key]) for key, own in new._next_ids.items()}
        for image_id, content, picture in parts:
            ids.append(key := image_id or (new._add_image(picture) if content is not None else ""))
            if key:
                new._put(key, content)
        return new, ids

    def renamed(self, names: Mapping[int, str | None], context: Context) -> Self:
        """A class keeps its id under its new name."""
        new = copy.copy(self)
        renames = ((names.get(context.classes.id_of(old)), each) for old, each in self._companions.items())
        new._companions = {name: fields for name, fields in renames if name} | self._companions
        return SharedFile.renamed(new, names, context)

    def only(self, image_ids: Container[str | None]) -> bytes:
        return self._bytes_of(self._lines[self._places[key]] for key in self.images if key in image_ids)

    def to_bytes(self) -> bytes:
        return self._bytes_of(self._lines)

    def _take(self, at: int, entry: Entry) -> None:
        name, objects = entry.get(_NAME), entry.get(_OBJECTS)
        if not isinstance(name, str) or not _are_objects(objects):
            raise InputError(
                f"{self.context.file}, line {at + 1}: it needs a “{_NAME}”, and its “{_OBJECTS}” must be "
                "lists of boxes and classes, or a list of objects. Mend it."
            )
        key = f"{name}\0{at}" if name in self.images else name
        size = stated_size(entry.get("width"), entry.get("height"))
        self._places[key], self.images[key] = at, ImageEntry(name, size, objects is not None)
        self._note_ids(entry, [_IMAGE_ID])
        for each in _objects_in(entry):
            if not self._companions:
                self._example, self._model = each, self._lines[at]
            record = self._record(each)
            if (name := record.name or ONLY_CLASS) not in self._companions:
                self._companions[name] = {key: each[key] for key in _CLASSES if key in each}
            self._note_ids(each, IDS)
            if len(self._areas) < _SAMPLED_AREAS and len(record.numbers) == 4 and _AREA in each:
                self._areas.append((number(each[_AREA]), record.values))

    def _note_ids(self, entry: Entry, keys: Iterable[str]) -> None:
        for key in keys:
            if type(entry.get(key)) is int:
                self._next_ids[key] = max(self._next_ids[key], entry[key] + 1)

    def _new_id(self, key: str, like: object, fallback: str) -> object:
        self._next_ids[key] += 1
        return fallback if isinstance(like, str) else self._next_ids[key] - 1

    def _gives_areas(self, form: BoxForm) -> bool:
        return 2 * sum(agree(area, measures(form, box)[-1]) for area, box in self._areas) > len(self._areas)

    def _record(self, stated: Entry) -> Record:
        box, key = stated.get(_key_among(_BOXES, stated)), _class_key(stated)
        name = stated.get(key)
        if isinstance(name, float) and name.is_integer():
            name = int(name)
        name = "" if name is None else str(name)
        numbers = list(map(_text_of, box)) if isinstance(box, list) else []
        fields = {each: value for each, value in stated.items() if each not in (*_BOXES, *_CLASSES, _AREA)}
        return Record(name if key else None, numbers, [form.name for form in self._forms], fields, {})

    def _add_image(self, picture: ImageFacts | None) -> str:
        name = self._name_of(picture, self._places)
        assert picture
        if not (name in self._places and self._lines[self._places[name]]):
            model = json.loads(self._model)
            known = {_NAME: name, "width": picture.size[0], "height": picture.size[1], _OBJECTS: None}
            known[_IMAGE_ID] = self._new_id(_IMAGE_ID, model.get(_IMAGE_ID), name.rpartition(".")[0])
            entry = {key: known.get(key, value) for key, value in blanked(model).items()}
            if name not in self._places:
                self._places[name] = len(self._lines)
                self._lines.append("")
            self._lines[self._places[name]] = dumps_like(entry, self._model).rstrip() + self._end
        entry = json.loads(self._lines[self._places[name]])
        self.images[name] = ImageEntry(name, stated_size(entry.get("width"), entry.get("height")))
        return name

    def _put(self, image_id: str, content: bytes | None) -> None:
        at = self._places[image_id]
        line, as_read = self._lines[at], "".join(self._as_read[at : at + 1])
        entry, original = json.loads(line), json.loads(as_read or "{}")
        has_other_fields = any(entry[key] for key in entry.keys() - _OF_EVERY_IMAGE)
        self.images[image_id] = self.images[image_id]._replace(labelled=content is not None)
        if content is not None:
            earlier = [*_objects_in(original), *_objects_in(entry)]
            objects = self._objects(list(map(Record.of, lines_in(content))), earlier)
            if objects != _objects_in(entry) or entry.get(_OBJECTS) is None:
                entry[_OBJECTS] = self._arranged(objects, entry.get(_OBJECTS), original.get(_OBJECTS))
        elif original and _OBJECTS not in original:
            entry.pop(_OBJECTS, None)
        elif has_other_fields or (original and original[_OBJECTS] is None):
            entry[_OBJECTS] = None
        else:
            self._lines[at] = ""
            del self.images[image_id]
            return
        unchanged = (text for text in (as_read, line) if text and json.loads(text) == entry)
        self._lines[at] = next(unchanged, None) or dumps_like(entry, line)

    def _objects(self, records: Iterable[Record], earlier: Sequence[Entry]) -> list[Entry]:
        pairs = [(self._record(each), each) for each in earlier]
        by_line = {record.line: each for record, each in pairs}
        by_box = {str(record.numbers): each for record, each in pairs}
        like = earlier[0] if earlier else self._example
        return [
            by_line.get(each.line) or self._object(each, by_box.get(str(each.numbers)), like)
            for each in records
        ]

    def _object(self, record: Record, unmoved: Entry | None, like: Entry) -> Entry:
        """With the fields of `like`, so that the lists stay parallel and keep their types."""
        record = record.in_form(self._forms)
        stated = blanked(like)
        stated |= {key: type(like[key])() for key in (*MARKS, "ignore") if like.get(key) is not None}
        stated |= {key: 1.0 for key in (SCORE, "scores", "confidence") if key in like} | record.fields
        for key in IDS:
            if key in like and record.fields.get(key) is None:
                stated[key] = self._new_id(key, like[key], str(self._next_ids[key]))
        box_key = _key_among(_BOXES, like) or _BOXES[0]
        is_text = isinstance(like.get(box_key), list) and any(isinstance(each, str) for each in like[box_key])
        stated[box_key] = record.numbers if is_text else list(map(_value_of, record.numbers))
        if (key := _class_key(like)) and record.name:
            fields = self._companions[record.name] = companions_of(record.name, self._companions)
            is_id = are_ids([record.name]) and not isinstance(like[key], str)
            stated |= fields | {key: int(record.name) if is_id else record.name}
        if _AREA in like:
            stated[_AREA] = unmoved.get(_AREA) if unmoved else self._area(record, like[_AREA])
        return stated

    def _area(self, record: Record, like: object) -> object:
        if len(record.numbers) != 4 or not all(map(math.isfinite, record.values)):
            return None
        area = measures(self._forms[0], record.values)[-1]
        return round(area) if isinstance(like, int) else json.loads(spelt(area, "0.0", 6))

    def _arranged(self, objects: list[Entry], *earlier: Any) -> object:
        """As a list of objects, or as parallel lists, whichever the file has."""
        own = next((each for each in earlier if each), None)
        like = own or json.loads(self._model)[_OBJECTS]
        if isinstance(like, list):
            return objects
        keys = [*(_parallel(like) or self._example), *(key for each in objects for key in each)]
        return (like if own else blanked(like)) | {key: [each.get(key) for each in objects] for key in keys}


def _text_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _value_of(text: str) -> object:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return text


def _key_among(keys: Iterable[str], stated: Entry) -> str:
    return next(filter(stated.__contains__, keys), "")


def _class_key(stated: Entry) -> str:
    """A name goes before an id."""
    with_names = [key for key in _CLASSES if isinstance(stated.get(key), str)]
    return _key_among(with_names or _CLASSES, stated)


def _are_objects(objects: object) -> bool:
    """Whether an image's are null, a list of objects, or parallel lists."""
    if isinstance(objects, dict):
        return all(isinstance(objects.get(key), list | None) for key in (*_BOXES, *_CLASSES))
    return objects is None or (isinstance(objects, list) and all(isinstance(each, dict) for each in objects))


def _parallel(objects: Entry) -> dict[str, list[Any]]:
    """The lists that have an item for each box. Those of classes count whatever their length."""
    lists = {key: value for key, value in objects.items() if isinstance(value, list)}
    count = len(lists.get(_key_among(_BOXES, lists), ()))
    return {key: value for key, value in lists.items() if len(value) == count or key in _CLASSES}


def _objects_in(entry: Entry) -> list[Entry]:
    objects = entry.get(_OBJECTS) or []
    if isinstance(objects, list):
        return objects
    lists = _parallel(objects)
    return [dict(zip(lists, values, strict=True)) for values in zip_longest(*lists.values())]


def _names_in_card(path: Path) -> dict[int, str]:
    """The `class_label` of the objects, in the YAML at the top of a dataset card."""
    from hbb2obb_gui.dataset.names.yaml_file import YamlNames  # Slow to import.

    with contextlib.suppress(InputError):
        text = decode(read_bytes(path, MEGABYTE, "a dataset card") or b"", path.name, None)[0]
        if found := _CLASS_LABEL.search(text.replace("\r", "")):
            return dict(YamlNames(textwrap.dedent(found["names"]), path.name).names)
    return {}


class HuggingFace(SharedFormat):
    key = "hugging_face"
    title = "Hugging Face"
    suffixes = (".jsonl",)
    folders = ANNOTATION_FOLDERS
    max_bytes = 512 * MEGABYTE
    labels = RecordLabels

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        sample = head_and_tail(path) if self.has_suffix(path.name) else b""
        return b'"file_name"' in sample and bool(
            _SIGN.search(sample) or re.search(rb'"objects"\s*:\s*\[\]', sample)
        )

    def holds_labels(self, path: Path) -> bool:
        """A file with varying scores is a detector's."""
        if not super().holds_labels(path):
            return False
        scores = re.findall(rb"[0-9][0-9.]*", b" ".join(_SCORES.findall(head_and_tail(path))))
        return len({number(each.decode()) for each in scores}) < 2

    def names_of_ids(self, found: Set[str], names: dict[int, str], file: Path) -> dict[int, str] | None:
        cards = (_names_in_card(folder / "README.md") for folder in file.parents[:3])
        return (names or next(filter(None, cards), {})) if are_ids(found) else None

    def open(self, content: bytes, context: Context) -> MetadataFile:
        return MetadataFile(self, content, context)

"""The answers of Roboflow's API: `predictions`, each with a centre, a size, a class and a confidence."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hbb2obb_gui.core.boxes import Frame
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import Annotation, annotation_of, polygon
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.json_text import document_in, json_faults, listed_objects, text_from
from hbb2obb_gui.dataset.formats.numbers import number, stated_size
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.text import head_and_tail, path_parts

_PREDICTIONS = re.compile(rb'"predictions"\s*:')
_PICTURE = re.compile(rb'"[A-Za-z0-9+/]{1000}')  # In base64.


class Roboflow(Format):
    key = "roboflow"
    title = "Roboflow"
    suffixes = (".json",)
    sign = rb'(?s)"predictions"\s*:\s*\[\s*\]|^(?=.*"x"\s*:)(?=.*"confidence"\s*:)(?=.*"class(_name)?"\s*:)'
    can_import = False

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """A workflow's answer may have pictures around its predictions."""
        sample = head_and_tail(path)
        if _PICTURE.search(sample):
            sample += text_from(path, _PREDICTIONS, self.max_bytes)
        return bool(re.search(self.sign, sample))

    def read(self, content: bytes, given: Input) -> Contents:
        document = document_in(content, given.file, given.codec)
        with json_faults(given.file):  # Deep nesting can exhaust the stack here too.
            entries = list(_entries({"predictions": []} if document == [] else document, None, given.file))
        if not entries:
            raise InputError(f"{given.file} is no answer of Roboflow's: it has no list of “predictions”.")
        if len(entries) > 1 and not any(each.name for each in entries):
            raise InputError(f"{given.file} doesn't say which image each result is for. Add an image_path.")
        return Contents(entries)


def _entries(value: object, name: str | None, file: str) -> Iterator[ImageEntry]:
    """Workflows and scripts wrap the answers in lists and objects, where an image's name may be too."""
    if isinstance(value, list) and any(isinstance(each, dict) and "x" in each for each in value):
        value = {"predictions": value}
    if isinstance(value, list):
        for each in value:
            yield from _entries(each, name, file)
    elif isinstance(value, dict):
        image, found = value.get("image"), value.get("predictions")
        image = image if isinstance(image, dict) else {}
        name = _image_among(*value.values(), *image.values()) or name
        if not isinstance(found, list) or any("predictions" in each for each in listed_objects(found)):
            for key, each in value.items():
                if each == [] and _image_among(key):
                    yield ImageEntry(key)
                yield from _entries(each, _image_among(key) or name, file)
            return
        by_image: dict[str | None, list[Annotation]] = {} if found else {name: []}
        for count, each in enumerate(listed_objects(found), 1):
            annotation = _annotation(each)._replace(place=f"{file}, prediction {count}")
            by_image.setdefault(name or _image_among(each.get("image_path")), []).append(annotation)
        size = stated_size(image.get("width"), image.get("height"))
        yield from (ImageEntry(key, size, annotations=each) for key, each in by_image.items())


def _image_among(*values: object) -> str | None:
    texts = (each for each in values if isinstance(each, str))
    return next((each for each in texts if path_parts(each)[-1].lower().endswith(IMAGE_SUFFIXES)), None)


def _annotation(stated: dict[str, Any]) -> Annotation:
    x, y, width, height = (number(stated.get(key)) for key in ("x", "y", "width", "height"))
    points = [number(point.get(key)) for point in listed_objects(stated.get("points")) for key in "xy"]
    shape = polygon(points) if len(points) >= 6 else Frame(x, y, width, height, 0)
    name = stated.get("class", stated.get("class_name"))  # The second is the Python package's.
    return annotation_of(name, shape, {"confidence": stated.get("confidence")})

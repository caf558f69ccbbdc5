"""Label Studio's JSON and JSON-MIN.

Places are in percent of the image. A box is turned about its top left corner, clockwise, in degrees.
"""

import json
import math
import re
from typing import Any

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.formats.annotation import annotation_of, polygon
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Notes
from hbb2obb_gui.dataset.formats.json_text import json_faults
from hbb2obb_gui.dataset.formats.numbers import number, stated_size
from hbb2obb_gui.dataset.formats.shared import MAX_SHARED_BYTES
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.text import decode, one_line, path_parts

_Entry = dict[str, Any]
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")


class LabelStudio(Format):
    key = "label_studio"
    title = "Label Studio"
    suffixes = (".json",)
    many_images = True
    max_bytes = MAX_SHARED_BYTES
    sign = rb'"(rectanglelabels|polygonlabels|original_width|total_annotations)"\s*:'

    def read(self, content: bytes, given: Input) -> Contents:
        with json_faults(given.file):
            document = json.loads(decode(content, given.file, given.codec, guess=False)[0])
        tasks, entries = _entries([document] if isinstance(document, dict) else document), []
        for index, task in enumerate(tracked(tasks, f"Reading {given.file}", given.progress), 1):
            place = one_line(f"{given.file}, task {task.get('id', index)}")
            if entry := _image_of(_as_predicted(task) if given.as_predictions else task, place, given.notes):
                entries.append(entry)
            else:
                given.notes.add("Tasks that name no image, left out", place)
        if not entries:
            raise InputError(f"{given.file} is not Label Studio's JSON: no task in it names an image.")
        return Contents(entries)


def _as_predicted(task: _Entry) -> _Entry:
    """With a model's predictions, if it has any, in place of its annotations."""
    predictions = [each for each in _entries(task.get("predictions")) if "result" in each]
    return task | {"annotations": predictions[-1:]} if predictions else task


def _image_of(task: _Entry, place: str, notes: Notes) -> ImageEntry | None:
    data = task["data"] if isinstance(task.get("data"), dict) else task
    paths = (path_parts(value) for value in (data.get("image"), *data.values()) if isinstance(value, str))
    parts = next((each for each in paths if each[-1].lower().endswith(IMAGE_SUFFIXES)), None)
    if not parts:
        return None
    regions = _regions_of_json_min(task) if data is task else _regions(task, place, notes)
    sizes = (stated_size(each.get("original_width"), each.get("original_height")) for each in regions or ())
    size = next(filter(None, sizes), None)
    annotations, labelled = [], regions is not None
    for region in regions or ():
        if "points" not in region and not {"x", "height"} <= region.keys():
            notes.add(f"Results of the kind “{one_line(str(region.get('type', 'other')))}”, left out", place)
            labelled &= "original_width" not in region  # Without it, the result is about the whole image.
        elif not size and region.get("rotation"):
            notes.add("Rotated boxes without an original_width, left out", place)
            labelled = False
        else:
            lists = (region.get(key) for key in _LABEL_KEYS)
            names = next((each for each in lists if isinstance(each, list) and each), [None])
            annotation = annotation_of(
                names[0], _shape(region, *size or (100, 100)), {"score": region.get("score")}
            )
            annotations.append(annotation.straightened()._replace(place=place))
            notes.add("Regions with several labels, given the first", place, len(names) > 1)
            notes.add(
                "Regions drawn on a rotated view; check them", place, bool(region.get("image_rotation"))
            )
    uploaded = _UPLOAD_PREFIX.sub("", parts[-1])
    return ImageEntry("/".join(parts), size, labelled, annotations, other_name=uploaded, in_percent=not size)


def _entries(value: object) -> list[_Entry]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _regions(task: _Entry, place: str, notes: Notes) -> list[_Entry] | None:
    """None where nobody has annotated the task. One region's shape and label may be two results."""
    given = _entries(task.get("annotations") or task.get("completions"))
    if not (done := [each for each in given if not each.get("was_cancelled")]):
        return None
    notes.add("Tasks annotated more than once, whose ground truth or latest was taken", place, len(done) > 1)
    chosen = max(done, key=lambda each: (bool(each.get("ground_truth")), str(each.get("updated_at"))))
    regions: dict[str, _Entry] = {}
    for index, result in enumerate(_entries(chosen.get("result"))):
        if isinstance(value := result.get("value"), dict):
            key = repr([result.get("id", index), value.get("x"), value.get("y")])
            regions.setdefault(key, {}).update(result | value)
    return list(regions.values())


def _regions_of_json_min(task: _Entry) -> list[_Entry] | None:
    regions = [region for value in task.values() for region in _entries(value)]
    return regions if regions or task.get("annotation_id") else None


def _shape(region: _Entry, *size: int) -> Frame | Outline:
    def pixels(*values: object) -> list[float]:
        return [number(value) * size[index % 2] / 100 for index, value in enumerate(values)]

    if isinstance(points := region.get("points"), list):
        pairs = (each if isinstance(each, list) and len(each) == 2 else (None, None) for each in points)
        return polygon(pixels(*(value for pair in pairs for value in pair)))
    x, y, width, height = pixels(*map(region.get, ("x", "y", "width", "height")))
    angle = math.radians(number(region.get("rotation") or 0))
    cos, sin = math.cos(angle), math.sin(angle)
    return Frame(
        x + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2, width, height, angle
    )

"""Label Studio's JSON and JSON-MIN.

Places are in percent of the image. A box is turned about its top left corner, clockwise, in degrees.
"""

import math
import re
from collections import Counter
from typing import Any

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.formats.annotation import Annotation, annotation_of, polygon
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Notes
from hbb2obb_gui.dataset.formats.groups import Keypoint, Shape, whole_objects
from hbb2obb_gui.dataset.formats.json_text import document_in, listed_objects
from hbb2obb_gui.dataset.formats.numbers import number, stated_size
from hbb2obb_gui.dataset.formats.shared import MAX_SHARED_BYTES
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.text import one_line, path_parts

_Entry = dict[str, Any]
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "keypointlabels", "labels")
_GEOMETRY = ("x", "y", "width", "height", "points")


class LabelStudio(Format):
    key = "label_studio"
    title = "Label Studio"
    suffixes = (".json",)
    many_images = True
    max_bytes = MAX_SHARED_BYTES
    sign = rb'"(rectanglelabels|polygonlabels|original_width|total_annotations)"\s*:'

    def read(self, content: bytes, given: Input) -> Contents:
        document = document_in(content, given.file, given.codec)
        tasks, entries = _tasks(listed_objects([document] if isinstance(document, dict) else document)), []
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
    predictions = [each for each in listed_objects(task.get("predictions")) if "result" in each]
    return task | {"annotations": predictions[-1:]} if predictions else task


def _tasks(rows: list[_Entry]) -> list[_Entry]:
    """In the full JSON's form. JSON-MIN has a row for each annotation, so a task may have several."""
    tasks: dict[object, _Entry] = {}
    for index, row in enumerate(rows):
        if isinstance(row.get("data"), dict):
            tasks[index] = row
            continue
        key = repr([row.get("id"), _image_path(row)])
        task = tasks.setdefault(key, {"id": row.get("id", index + 1), "data": row, "annotations": []})
        if (results := _results_of_row(row)) or row.get("annotation_id"):
            task["annotations"].append(row | {"id": row.get("annotation_id"), "result": results})
    return list(tasks.values())


def _results_of_row(row: _Entry) -> list[_Entry]:
    """JSON-MIN drops the ids. A region that is under several keys, as its shape and label, has one place."""
    results = []
    for value in row.values():
        seen = Counter[str]()
        for region in listed_objects(value):
            place = repr([region.get(key) for key in _GEOMETRY])
            seen[place] += 1
            results.append({"id": f"{place} {seen[place]}", "value": region})
    return results


def _image_path(data: _Entry) -> list[str] | None:
    paths = (path_parts(value) for value in (data.get("image"), *data.values()) if isinstance(value, str))
    return next((each for each in paths if each[-1].lower().endswith(IMAGE_SUFFIXES)), None)


def _image_of(task: _Entry, place: str, notes: Notes) -> ImageEntry | None:
    if not (parts := _image_path(task["data"])):
        return None
    regions = _regions(task, place, notes)
    sizes = (stated_size(each.get("original_width"), each.get("original_height")) for each in regions or ())
    size = next(filter(None, sizes), None)
    shapes, labelled, (width, height) = [], regions is not None, size or (100, 100)
    parents = {str(region.get("parentID")) for region in regions or ()}
    labels_by_id = {str(region.get("id")): _labels(region) for region in regions or ()}
    for region in regions or ():
        names, parent = _labels(region), str(region.get("parentID") or "")
        is_point = "x" in region and region.keys().isdisjoint(("height", "radiusX"))
        # Under a region of another label it is an object of its own, as each wheel under a car is.
        is_part = parent and (is_point or labels_by_id.get(parent) == names)
        group = parent if is_part else str(region.get("id") or "")
        if is_point and names[0] and parent:
            x, y = number(region.get("x")) * width / 100, number(region.get("y")) * height / 100
            point = Keypoint(str(names[0]), x, y, 2.0 if math.isfinite(x + y) else 0.0)
            shapes.append(Shape(Annotation(point.name, None, place=place), group, keypoints=(point,)))
        elif "points" not in region and not {"x", "height"} <= region.keys():
            notes.add(f"Results of the kind “{one_line(str(region.get('type', 'other')))}”, left out", place)
            labelled &= "original_width" not in region  # Without it, the result is about the whole image.
        elif not size and region.get("rotation"):
            notes.add("Rotated boxes without an original_width, left out", place)
            labelled = False
        else:
            annotation = annotation_of(
                names[0], _shape(region, width, height), {"score": region.get("score")}
            )
            annotation = annotation.straightened()._replace(place=place)
            is_piece = "points" in region and (bool(is_part) or group in parents)
            shapes.append(Shape(annotation, group, is_piece))
            notes.add("Regions with several labels, given the first", place, len(names) > 1)
            notes.add(
                "Regions drawn on a rotated view; check them", place, bool(region.get("image_rotation"))
            )
    uploaded, annotations = _UPLOAD_PREFIX.sub("", parts[-1]), whole_objects(shapes)
    return ImageEntry("/".join(parts), size, labelled, annotations, other_name=uploaded, in_percent=not size)


def _labels(region: _Entry) -> list[Any]:
    lists = (region.get(key) for key in _LABEL_KEYS)
    return next((each for each in lists if isinstance(each, list) and each), [None])


def _regions(task: _Entry, place: str, notes: Notes) -> list[_Entry] | None:
    """None where nobody has annotated the task. One region's shape and label may be two results."""
    given = listed_objects(task.get("annotations") or task.get("completions"))
    if not (done := [each for each in given if not each.get("was_cancelled")]):
        return None
    notes.add("Tasks annotated more than once, whose ground truth or latest was taken", place, len(done) > 1)
    chosen = max(done, key=_rank)
    regions: dict[str, list[_Entry]] = {}  # Scripts may give several regions one id.
    for index, result in enumerate(listed_objects(chosen.get("result"))):
        if isinstance(value := result.get("value"), dict):
            namesakes = regions.setdefault(repr(result.get("id", index)), [{}])
            if any(namesakes[-1].get(key, value[key]) != value[key] for key in value.keys() & _GEOMETRY):
                namesakes.append({})
            namesakes[-1].update(result | value)
    return [region for namesakes in regions.values() for region in namesakes]


def _rank(annotation: _Entry) -> tuple[bool, str, float]:
    time = annotation.get("updated_at") or annotation.get("created_at") or ""
    return bool(annotation.get("ground_truth")), str(time), number(annotation.get("id") or 0)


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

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
from hbb2obb_gui.dataset.exchange.collection import Notes
from hbb2obb_gui.dataset.exchange.file_names import printable, split_of_file
from hbb2obb_gui.dataset.exchange.records import Contents, Input, Record, polygon, turned_item
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.labels.coco_file import MAX_COCO_BYTES
from hbb2obb_gui.dataset.labels.json_text import json_faults
from hbb2obb_gui.dataset.labels.named import number, path_parts, stated_size

_Entry = dict[str, Any]
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")


def read_label_studio(given: Input) -> Contents:
    shown, notes = given.shown, given.notes
    with json_faults(shown):
        document = json.loads(given.text("a Label Studio file", MAX_COCO_BYTES))
    tasks, records = _entries([document] if isinstance(document, dict) else document), []
    for index, task in enumerate(tracked(tasks, f"Reading {shown}", given.progress), 1):
        place = printable(f"{shown}, task {task.get('id', index)}")
        data = task["data"] if isinstance(task.get("data"), dict) else task
        paths = (path_parts(value) for value in (data.get("image"), *data.values()) if isinstance(value, str))
        if not (parts := next((each for each in paths if each[-1].lower().endswith(IMAGE_SUFFIXES)), None)):
            notes.add("Tasks that name no image, left out", place)
            continue
        regions = _regions_of_json_min(task) if data is task else _regions(task, place, notes)
        sizes = (
            stated_size(each.get("original_width"), each.get("original_height")) for each in regions or ()
        )
        size = next(filter(None, sizes), None)
        wanted = [parts, [_UPLOAD_PREFIX.sub("", parts[-1])]]
        split = split_of_file(given.file, parts[:-1])
        record = Record(given.file, printable("/".join(parts)), wanted, split, size, in_percent=not size)
        record.labelled = regions is not None
        for region in regions or ():
            _add(record, region, place, notes)
        records.append(record)
    if not records:
        raise InputError(f"{shown} is not Label Studio's JSON: no task in it names an image.")
    return records, {}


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


def _add(record: Record, region: _Entry, place: str, notes: Notes) -> None:
    labels = next((each for key in _LABEL_KEYS if isinstance(each := region.get(key), list) and each), [None])
    if "points" not in region and not {"x", "height"} <= region.keys():
        kind = f"Results of the kind “{printable(str(region.get('type', 'other')))}”, left out"
        if "original_width" in region:
            record.lose_box(kind, place, notes)
        else:  # It is about the whole image.
            notes.add(kind, place)
    elif record.in_percent and region.get("rotation"):
        record.lose_box("Rotated boxes without an original_width, left out", place, notes)
    else:
        record.add(turned_item(labels[0], _shape(region, *record.size or (100, 100)), {}), place, notes)
        notes.add("Regions with several labels, given the first", place, len(labels) > 1)
        notes.add("Regions drawn on a rotated view; check them", place, bool(region.get("image_rotation")))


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

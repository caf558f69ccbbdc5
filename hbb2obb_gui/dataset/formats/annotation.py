"""One object as a label file states it, whatever the format."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Box, Frame, Outline
from hbb2obb_gui.dataset.formats.columns import BoxForm
from hbb2obb_gui.dataset.formats.masks import Segmentation
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.labels.objects import FieldPath, says_something
from hbb2obb_gui.dataset.labels.tracks import track_id

IS_CROWD = "iscrowd"
MARKS = ("difficult", "truncated", "occluded", IS_CROWD)
SCORES = ("score", "confidence", "conf", "probability", "prob")
_DESCRIBED_SCORE = re.compile(r'\{"score": ?([^,}]+)')  # As labelme's own detector leaves it.
TRACK = "track_id"
# In lower case and without punctuation, the surest first. Tools number other things by the later ones too.
_TRACKS = ("trackid", "trackerid", "trackingid", "track")
_PERHAPS_TRACKS = ("instanceid", "objectid", "objid", "targetid", "personid", "groupid")
OWN_ID = "class_id"  # Our own field, which an export adds where a class's name is ambiguous.
BAD_NUMBER, NEGATIVE, NO_NAME = "has a missing or faulty number", "has a negative size", "has no class"
NO_SHAPE = "has no box"


class Details(NamedTuple):
    """What an export can keep of an object, besides its class and its `Box`."""

    marks: Mapping[str, bool] = MappingProxyType({})  # Those of MARKS that are stated.
    mask: Segmentation | None = None
    skeleton: Skeleton | None = None  # That of the box's keypoints, as its own source has it.
    area: float = math.nan  # Of an object with a mask or keypoints, as COCO states it.
    view: str = ""  # VOC's <pose>, such as Left.
    visibility: float = 1  # MOT's: the share of the object that can be seen.


NO_DETAILS = Details()


class Annotation(NamedTuple):
    """With no box and no fault, it is a point or a line."""

    name: str
    box: Box | None  # Its class is 0. Its score is as stated, and only predictions use it.
    fault: str = ""
    details: Details = NO_DETAILS
    others: tuple[str, ...] = ()  # The names of its other fields that aren't empty.
    own_id: object = None
    place: str = ""  # Words for where it is in its file, for an import's notes.
    # Where the file doesn't say what its four numbers are: what they may be, the likeliest first. The box's
    # bounds then hold the numbers as they are written.
    forms: tuple[BoxForm, ...] = ()
    # In place of those: the form that the format prescribes, in which the bounds are read, and then the ones
    # that people write by mistake.
    prescribed: tuple[BoxForm, ...] = ()
    track_field: FieldPath = ()  # Where its box's `track` is from. That may be the number of something else.

    @property
    def is_surely_tracked(self) -> bool:
        return bool(self.track_field) and _track_rank(self.track_field[-1]) < len(_TRACKS)

    @property
    def is_crowd(self) -> bool:
        return self.details.marks.get(IS_CROWD, False)

    def straightened(self) -> "Annotation":
        """A quarter turn leaves an upright box, which shouldn't make its dataset an oriented one."""
        outline = self.box and self.box.outline
        if outline and outline.oriented and abs(math.remainder(outline.frame.angle, math.pi / 2)) < 1e-9:
            return self._replace(box=self.box and self.box._replace(bounds=outline.bounds, outline=None))
        return self


def annotation_of(
    name: object, shape: Frame | Outline | None, fields: Mapping[str, Any], oriented: bool = False
) -> Annotation:
    """`fields` are those besides the name and the shape. A frame with an angle is always `oriented`."""
    marks = {key: says_something(fields[key]) for key in MARKS if fields.get(key) not in (None, "")}
    others = tuple(key for key in fields if key not in (*MARKS, OWN_ID) and says_something(fields[key]))
    box, fault, score = None, "", score_in(fields)
    if not class_name(name):
        fault = NO_NAME
    elif shape is None:
        fault = NO_SHAPE
    elif not all(map(math.isfinite, chain(*shape.points) if isinstance(shape, Outline) else shape)):
        fault = BAD_NUMBER
    elif isinstance(shape, Outline):
        box = Box(0, shape.bounds, score, shape)
    elif min(shape.width, shape.height) < 0:
        fault = NEGATIVE
    else:
        box = Box(0, np.array(shape[:4]), score)
        if oriented or shape.angle:
            box = box.with_outline(shape.outline)
    details, (path, track) = Details(marks) if marks else NO_DETAILS, track_in(fields)
    box = box._replace(track=track) if box and path else box
    if path and _track_rank(path[-1]) < len(_TRACKS):
        others = tuple(key for key in others if (key,) != path)
    name = "" if name is None else str(name)
    return Annotation(name, box, fault, details, others, fields.get(OWN_ID), track_field=path)


def track_in(fields: Mapping[str, Any]) -> tuple[FieldPath, int]:
    """The field that may be a track id, also among CVAT's `attributes`, and its value."""
    found: list[tuple[FieldPath, Any]] = [((k,), v) for k, v in fields.items() if _track_rank(k) < math.inf]
    if isinstance(inner := fields.get("attributes"), dict):
        found += ((("attributes", key), each) for key, each in inner.items() if _track_rank(key) < math.inf)
    found = [each for each in found if not math.isnan(number(each[1]))]
    if not found:
        return (), NO_TRACK
    path, value = min(found, key=lambda each: _track_rank(each[0][-1]))
    return path, track_id(number(value))


@cache
def _track_rank(key: object) -> float:
    word, words = re.sub(r"[\W_]", "", str(key).lower()), (*_TRACKS, *_PERHAPS_TRACKS)
    return words.index(word) if word in words else math.inf


def score_in(fields: Mapping[str, Any]) -> float:
    for key, value in fields.items():
        if str(key).lower() in SCORES and not math.isnan(score := number(value)):
            return score
    if found := _DESCRIBED_SCORE.match(str(fields.get("description"))):
        return number(found[1])
    return score_in(inner) if isinstance(inner := fields.get("attributes"), dict) else math.nan


def frame_between(edges: Iterable[float], degrees: float = 0) -> Frame:
    x1, y1, x2, y2 = edges
    return Frame((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))


def polygon(values: Sequence[float]) -> Outline:
    """From x y x y …. Too few values give NaN, which `annotation_of` reports as a fault."""
    return Outline.of(values if len(values) >= 6 and len(values) % 2 == 0 else [math.nan] * 2, oriented=False)

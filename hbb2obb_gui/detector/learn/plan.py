"""What a learning run decides: the weights to start from, the scale and the folds.

The plan and each fold's state are on disk, so that a stopped run can go on.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError, ReviewError
from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.core.messages import Option, joined, remedy
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.folds import UNASSIGNED, group_totals, largest_first, share_out_groups, stretches
from hbb2obb_gui.detector.failures import in_plain_words
from hbb2obb_gui.detector.weights.find import detector_spec, fetch

_T = TypeVar("_T")
DEFAULT_BASE = "yolov8n"
RANDOM = "random"
MOST_IMGSZ = 16_384
# The options that remedies name.
MODEL, IMGSZ, FOLDS, MINUTES = (
    Option(name, command="learn") for name in ("model", "imgsz", "folds", "minutes")
)
_STRIDE = 32
_LARGEST_WHOLE, _TILE = 1024, 640
_SMALL_OBJECT, _USUAL_OBJECT = 16, 24  # The sides, in pixels, that a model needs to see.
_LEAST_IMGSZ, _LEAST_CROP, _MOST_CROP = 192, 160, 640
_FEWEST_BOXES = 10  # A class with fewer doesn't affect the scale: it can't be learnt anyway.
_LARGEST_GROUP_SHARE = 0.85  # With more of the images in one fold, its model has too few to learn from.
_PLAN = "plan.json"
_CHANGED_SHARE = 0.2  # A stopped run starts again if more of its images' labels than this have changed.


def find_base(model: str | None, models_dir: str | None, progress: Progress) -> Path | None:
    """None means random weights. Only the default falls back to them, never a model that the user named."""
    if model == RANDOM:
        return None
    spec = detector_spec(model or DEFAULT_BASE, models_dir)
    try:
        with in_plain_words(spec.name):
            weights = fetch(spec, progress, allow_download=True).absolute()
    except ReviewError as error:
        if model is not None:
            raise
        consequence = f"Without {DEFAULT_BASE}, training starts from random weights, which takes more labels."
        progress.notice(joined(" ", [error.message, consequence]))
        return None
    if weights.suffix.lower() != ".pt" or not weights.is_file():
        raise unsuitable(weights)
    return weights


def unsuitable(weights: Path) -> InputError:
    return InputError(
        f"{weights} can't be trained on boxes.",
        remedy(
            "Start from a YOLO detector's .pt file ({}), a name such as {}, or {}.",
            MODEL,
            DEFAULT_BASE,
            RANDOM,
        ),
    )


class Scale(NamedTuple):
    imgsz: int  # The long side that every image is brought to.
    crop: int  # The side of a training tile, at that scale.


def choose_scale(boxes: Boxes, long_side: float, imgsz: int | None = None, detail: float = 1.0) -> Scale:
    """How large the model sees the images: as small as the objects allow, as time goes with the area.

    `boxes` are in shares of their image's long side, which is usually `long_side`.

    `detail` above 1 spends more pixels on each object, for a device that can afford them.
    """
    classes, counts = np.unique(boxes.classes, return_counts=True)
    common = classes[counts >= min(_FEWEST_BOXES, counts.max())]
    sides = [boxes.sides[boxes.classes == each] for each in common]
    if imgsz is None:
        small = min(np.quantile(np.sqrt(rows.prod(axis=1)), 0.1) for rows in sides)
        usual = np.median(np.sqrt(boxes.sides.prod(axis=1)))
        wanted = detail * max(_SMALL_OBJECT / small, _USUAL_OBJECT / usual, _LEAST_IMGSZ)
        imgsz = round(min(wanted, max(long_side, _LEAST_IMGSZ), MOST_IMGSZ))
    imgsz = _whole_strides(imgsz)
    large = max(np.quantile(rows.max(axis=1), 0.9) for rows in sides) * imgsz
    return Scale(imgsz, min(imgsz, _whole_strides(np.clip(1.3 * large, _LEAST_CROP, _MOST_CROP))))


def tile_for(imgsz: int) -> int | None:
    """The side of the tiles to detect on, at the model's scale, for an image too large to take whole."""
    return _TILE if imgsz > _LARGEST_WHOLE else None


def _whole_strides(pixels: float) -> int:
    return math.ceil(pixels / _STRIDE) * _STRIDE


class Split(NamedTuple):
    folds: Indices  # Each image's fold.
    warnings: list[str]


def require_two_images(with_boxes: int) -> None:
    if with_boxes < 2:
        raise InputError(
            f"The labels are too few to learn from: {counted(with_boxes, 'usable image')} with boxes. "
            "It takes two at least, and a few dozen to learn well. Label some more, then run this again."
        )


def split_into_folds(groups: Indices, class_counts: Floats, folds: int) -> Split:
    """Keep groups of near copies whole, and share out each class evenly.

    `class_counts` has a row per image, in name order. There may be fewer folds than asked for, and
    each of them has boxes.
    """
    boxes = class_counts.sum(axis=1)
    require_two_images(int(np.count_nonzero(boxes)))
    warnings = []
    largest = np.flatnonzero(groups == np.bincount(groups, boxes > 0).argmax())
    labelled = boxes[largest] > 0
    if labelled.sum() > _LARGEST_GROUP_SHARE * np.count_nonzero(boxes):
        groups = groups.copy()
        groups[largest] = groups.max() + 1 + stretches(labelled, folds)
        warnings.append(
            f"{counted(len(largest), 'image')} of {len(groups):,} are near-identical, as from one video, "
            "so they can't stay in one fold. They are cut into stretches, in name order. A mistake that "
            "runs through all of them won't be found, and the precision and recall are too kind."
        )
    totals = group_totals(groups, class_counts)
    with_boxes = totals[:, :-1].sum(axis=1) > 0
    if with_boxes.sum() < folds:
        warnings.append(f"There are only enough distinct labelled images for {with_boxes.sum()} folds.")
        folds = int(with_boxes.sum())
    shares, started = totals / np.maximum(totals.sum(axis=0), 1), np.full(len(totals), UNASSIGNED)
    started[largest_first(shares)[:folds]] = range(folds)  # So that every fold has boxes.
    return Split(share_out_groups(shares, started, np.ones(folds))[groups], warnings)


@dataclass(frozen=True)
class TrainingPlan:
    key: str  # A hash of the images, the classes and the options.
    root: str
    names: list[str]  # The model's classes.
    base: str | None  # Weights to start from.
    imgsz: int
    crop: int
    warnings: list[str]
    # One entry per image:
    images: list[str]
    stamps: list[str]  # A hash of its labels; empty where it has none.
    folds: list[int]  # Whose model detects on it. Every other fold's model may learn from it.

    @property
    def fold_count(self) -> int:
        return max(self.folds) + 1

    def held_out(self, fold: int) -> list[int]:
        return [number for number, owner in enumerate(self.folds) if owner == fold]

    def taught(self, fold: int) -> list[int]:
        """The images to train on. Not those labelled since the split: they may have a twin in any fold."""
        return [number for number, owner in enumerate(self.folds) if owner != fold and self.stamps[number]]

    def suits(self, key: str, stamps: list[str]) -> bool:
        """Whether a new run may go on from this plan."""
        if key != self.key:
            return False
        changed = sum(old != new for old, new in zip(self.stamps, stamps, strict=True))
        return changed <= _CHANGED_SHARE * sum(map(bool, self.stamps))

    def save(self, folder: Path) -> None:
        _write(folder / _PLAN, self)


def load_plan(folder: Path) -> TrainingPlan | None:
    return _read(folder / _PLAN, TrainingPlan)


@dataclass(frozen=True)
class FoldState:
    trained: float = 0.0  # The share of its training that the weights on disk have had.
    steps: int = 0
    finished: bool = False  # Its detections are on disk too.
    faults: tuple[str, ...] = ()  # Why some of its images have none.


class FoldFiles:
    def __init__(self, folder: Path, fold: int) -> None:
        self.weights = folder / f"fold-{fold + 1}.pt"
        self._state, self._detections = self.weights.with_suffix(".json"), self.weights.with_suffix(".npz")

    @property
    def state(self) -> FoldState:
        state = _read(self._state, FoldState)
        if state and self.weights.exists() and (self._detections.exists() or not state.finished):
            return state
        return FoldState()

    def save_state(self, state: FoldState) -> None:
        _write(self._state, state)

    def save_detections(self, found: dict[int, Boxes]) -> None:
        rows = Boxes.joined(list(found.values())).rows(scores=True)
        np.savez(self._detections, images=list(found), counts=list(map(len, found.values())), rows=rows)

    def detections(self) -> Iterator[tuple[int, Boxes]]:
        """Each image's position in the plan, and its detections in the model's classes."""
        with np.load(self._detections) as stored:
            parts = np.split(stored["rows"], np.cumsum(stored["counts"], dtype=np.intp))
            return zip(stored["images"].tolist(), map(Boxes.from_rows, parts[:-1]), strict=True)


def _write(file: Path, record: object) -> None:
    """An image's name may hold lone surrogates, which `json` escapes and `msgspec.json` refuses."""
    write_atomically(file, json.dumps(msgspec.to_builtins(record)).encode())


def _read(file: Path, record_type: type[_T]) -> _T | None:
    """None where the file is missing or damaged."""
    try:
        return msgspec.convert(json.loads(file.read_bytes()), record_type)
    except (OSError, ValueError, msgspec.ValidationError):
        return None

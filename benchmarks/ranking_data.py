"""For ranking.py: real labels and predictions, and errors planted in them. Nothing here knows the ranker."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from defusedxml import ElementTree
from PIL import Image

from hbb2obb_gui.geometry import clip, iou, match_greedily, to_centres, to_corners

NO_ERROR = -1


@dataclass(frozen=True)
class Photo:
    """Rows are `class xc yc w h [conf]` in pixels. Errors are numbered within the photo."""

    size: tuple[int, int]
    boxes: np.ndarray
    detections: np.ndarray
    wrong: tuple[int, ...] = ()  # The boxes that are errors.
    absent: tuple[np.ndarray, ...] = ()  # Where objects lack a box.
    moved_from: tuple[tuple[int, np.ndarray], ...] = ()  # A shifted box, and where it belongs.

    @property
    def errors(self):
        return len(self.wrong) + len(self.absent)

    def error_shown(self, box, row):
        """The error that a finding points at, given its box (negative for an extra) and its row."""
        if box >= 0:
            return self.wrong.index(box) if box in self.wrong else NO_ERROR
        places = [(self.wrong.index(moved), place) for moved, place in self.moved_from]
        places += enumerate(self.absent, start=len(self.wrong))
        if not places:
            return NO_ERROR
        overlap = iou(to_corners(row[1:5]), to_corners([place[1:5] for _, place in places]))
        return places[overlap.argmax()][0] if overlap.max() >= 0.5 else NO_ERROR


@dataclass(frozen=True)
class Planting:
    mix: tuple[float, float, float, float]  # Dropped, reclassed, shifted, spurious.
    image_share: float | None = None  # These images get one error each. With None, `mix` is a rate per box.
    shift: tuple[float, float] = (0.25, 0.6)  # How far a box moves, in its own widths and heights.
    rescale: float = 0.0  # Each side of a shifted box changes by up to this share.
    plausible: bool = (
        False  # Wrong classes are as frequent as right ones, and spurious boxes fit their class.
    )

    def plant(self, photos, seed):
        random = np.random.default_rng(seed)
        pool = np.concatenate([photo.boxes / (1, *photo.size, *photo.size) for photo in photos])
        return [self._spoil(photo, pool, random) for photo in photos]

    def _spoil(self, photo, pool, random):
        boxes, untouched = photo.boxes.copy(), len(self.mix)
        fate = np.full(len(boxes), untouched)
        if self.image_share is None:
            fate = random.choice(untouched + 1, len(boxes), p=[*self.mix, 1 - sum(self.mix)])
        elif len(boxes) and random.random() < self.image_share:
            fate[random.integers(len(boxes))] = random.choice(untouched, p=self.mix)
        absent = tuple(boxes[fate == 0])
        boxes, fate = boxes[fate != 0], fate[fate != 0]
        classes = pool[:, 0] if self.plausible else np.unique(pool[:, 0])
        for row in np.flatnonzero(fate == 1):
            boxes[row, 0] = random.choice(classes[classes != boxes[row, 0]])
        moved_from = tuple((row, boxes[row].copy()) for row in np.flatnonzero(fate == 2))
        for row, _ in moved_from:
            angle = random.uniform(0, 2 * np.pi)
            boxes[row, 1:3] += random.uniform(*self.shift) * boxes[row, 3:5] * (np.cos(angle), np.sin(angle))
            boxes[row, 3:5] *= 1 + random.uniform(-self.rescale, self.rescale, 2)
            boxes[row, 1:5] = to_centres(clip(to_corners(boxes[row, 1:5]), photo.size))
        spurious = pool[random.integers(len(pool), size=(fate == 3).sum())] * (1, *photo.size, *photo.size)
        half = np.minimum(spurious[:, 3:5], photo.size) / 2
        spurious[:, 1:3] = random.uniform(half, photo.size - half)
        if not self.plausible:
            spurious[:, 0] = random.choice(classes, len(spurious))
        wrong = (*np.flatnonzero((fate == 1) | (fate == 2)), *range(len(boxes), len(boxes) + len(spurious)))
        boxes = np.concatenate([boxes, spurious])
        return replace(photo, boxes=boxes, wrong=wrong, absent=absent, moved_from=moved_from)


@dataclass(frozen=True)
class Habit:
    """One mistake made again and again, which the labels alone pass off as the detector's."""

    share: float  # Of the commonest class's boxes, these get the next commonest class.

    def plant(self, photos, seed):
        random, spoiled = np.random.default_rng(seed), []
        classes = np.concatenate([photo.boxes[:, 0] for photo in photos]).astype(int)
        right, wrong = np.argsort(-np.bincount(classes), kind="stable")[:2]
        for photo in photos:
            boxes = photo.boxes.copy()
            rows = np.flatnonzero((boxes[:, 0] == right) & (random.random(len(boxes)) < self.share))
            boxes[rows, 0] = wrong
            spoiled.append(replace(photo, boxes=boxes, wrong=tuple(rows)))
        return spoiled


def cartucho_map(data: Path):
    root, ids = data / "cartucho-map/input", {}

    def read(path):
        rows = [[ids.setdefault(name, len(ids)), *map(float, rest)] for name, *rest in _fields(path)]
        return [[row[0], *to_centres(row[-4:]), *row[1:-4]] for row in rows]

    photos = []
    for image in sorted(root.glob("images-optional/*.jpg")):
        boxes, detections = (
            read(root / part / f"{image.stem}.txt") for part in ("ground-truth", "detection-results")
        )
        photos.append(_photo(_size(image), boxes, detections))
    return photos


def padilla_voc(data: Path):
    root, photos = data / "padilla-voc", []
    names = (root / "voc.names").read_text().split()
    for image in sorted(root.glob("images/*.jpg")):
        boxes = _voc_boxes(root / "gts/pascalvoc_format" / f"{image.stem}.xml", names)
        rows = np.array(_fields(root / "dets/abs_xyx2y2" / f"{image.stem}.txt"), dtype=float)
        photos.append(_photo(_size(image), boxes, [[row[0], *to_centres(row[2:]), row[1]] for row in rows]))
    return photos


def txl_pbc(data: Path):
    return [_txl_photo(data, image) for image in sorted(data.glob("txl-pbc/images/*/*.jpg"))]


def bccd_voc(data: Path):
    """Real errors: BCCD's two empty boxes, and the cells that only TXL-PBC labels in the same photographs."""
    photos = []
    for pair in csv.DictReader((data / "bccd-voc/same-as-txl-pbc.csv").read_text().splitlines()):
        full = _txl_photo(data, data / "txl-pbc" / pair["txl_image"])
        boxes = _voc_boxes(data / "bccd-voc" / pair["bccd_annotation"], ["WBC", "RBC", "Platelets"])
        labelled, _, _ = match_greedily(to_corners(full.boxes[:, 1:]), to_corners(boxes[:, 1:]), 0.5)
        absent, empty = np.delete(full.boxes, labelled, axis=0), np.flatnonzero(boxes[:, 3:].min(axis=1) <= 0)
        photos.append(replace(full, boxes=boxes, wrong=tuple(empty), absent=tuple(absent)))
    return photos


def _txl_photo(data, image):
    size, name = _size(image), f"{image.parent.name}/{image.stem}.txt"
    boxes = np.array(_fields(data / "txl-pbc/labels" / name), dtype=float) * (1, *size, *size)
    return _photo(size, boxes, _fields(data / "txl-pbc-predictions" / name))


def _voc_boxes(path, names):
    rows = []
    for item in ElementTree.parse(path).findall("object"):
        corners = [float(item.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
        rows.append([names.index(item.findtext("name")), *to_centres(corners)])
    return np.array(rows)


def _photo(size, boxes, detections):
    return Photo(
        size, np.array(boxes, dtype=float).reshape(-1, 5), np.array(detections, dtype=float).reshape(-1, 6)
    )


def _size(image):
    with Image.open(image) as opened:
        return opened.size


def _fields(path):
    return [line.split() for line in path.read_text().splitlines() if line.strip()] if path.exists() else []

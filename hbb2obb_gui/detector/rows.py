"""Work on rows of `class xc yc w h [conf]` that needs no model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.core.geometry import Floats, Size, match_greedily
from hbb2obb_gui.dataset.formats.yolo.notation import Notation


def apply_class_map(rows: Floats, class_map: Mapping[int, int] | None = None) -> Floats:
    """A renumbered copy without the classes that the map leaves out. With no map, `rows` itself."""
    if not class_map or not len(rows):
        return rows
    table = np.asarray(rows)
    mapped: Floats = table[np.isin(table[:, 0].astype(int), list(class_map))]
    mapped[:, 0] = [class_map[source] for source in mapped[:, 0].astype(int).tolist()]
    return mapped


@dataclass
class MergeReport:
    """How hand-drawn boxes and detections pair up.

    scores: per hand-drawn box, its match's confidence, or 1.0.
    matched, missed: rising indices of hand-drawn boxes.
    extra: rising indices of the detections that match nothing.
    conflicts: the matched (hand-drawn, detection) pairs whose classes differ, by falling IoU.
    """

    scores: Floats = field(default_factory=lambda: np.empty(0))
    matched: list[int] = field(default_factory=list)
    missed: list[int] = field(default_factory=list)
    extra: list[int] = field(default_factory=list)
    conflicts: list[tuple[int, int]] = field(default_factory=list)


def merge_detections(manual: ArrayLike, detected: ArrayLike, iou_threshold: float = 0.5) -> MergeReport:
    """Match (M, 5) hand-drawn boxes to (N, 6) detections one to one, by falling IoU, whatever the class.

    A match overlaps, by `iou_threshold` or more. Exact ties go to the earlier hand-drawn box, then to
    the earlier detection.
    """
    boxes, detections = _checked(manual, 5, "manual"), _checked(detected, 6, "detected")
    matched, partners, overlap = match_greedily(boxes.corners, detections.corners, iou_threshold)
    scores = np.ones(len(boxes))
    scores[matched] = detections.scores[partners]
    missed, extra = np.ones(len(boxes), bool), np.ones(len(detections), bool)
    missed[matched] = extra[partners] = False
    differing = np.flatnonzero(boxes.classes[matched] != detections.classes[partners])
    differing = differing[np.argsort(-overlap[differing], kind="stable")]
    return MergeReport(
        scores=scores,
        matched=matched.tolist(),
        missed=np.flatnonzero(missed).tolist(),
        extra=np.flatnonzero(extra).tolist(),
        conflicts=list(zip(matched[differing].tolist(), partners[differing].tolist(), strict=True)),
    )


def save_hbb_annotations(
    hbb_annotations: ArrayLike,
    hbb_dir: str | os.PathLike[str] | None,
    img_path: str | os.PathLike[str],
    scores: Sequence[float] | Floats | None = None,
    precision: int = 2,
    normalize: bool = False,
    img_shape: Size | None = None,
) -> Path:
    """Write the rows to `<hbb_dir>/<the image's stem>.txt`, atomically, and give that path.

    `hbb_dir=None` is `labels_hbb` beside the image's folder. `scores` become a sixth field; a sixth
    column is ignored. `normalize` divides by `img_shape`, which is (width, height).
    """
    boxes = _checked(hbb_annotations, 5, "hbb_annotations")
    if normalize and (img_shape is None or len(img_shape) != 2 or min(img_shape) <= 0):
        raise InputError("normalize needs img_shape=(width, height).")
    if scores is not None:
        values = np.array(list(scores), np.float64)
        if len(values) != len(boxes):
            raise InputError(f"scores needs one value per box: got {len(values)} for {len(boxes)}.")
        boxes = replace(boxes, scores=values)
    notation = Notation(precision, trimmed=True, signed_zero=True)
    scale = img_shape if normalize and img_shape is not None else (1, 1)
    lines = [notation.row(box, scale, scored=scores is not None) for box in boxes]
    image = Path(img_path)
    if hbb_dir is None:
        located = image if image.parent.name not in ("", "..") else Path(os.path.normpath(image.absolute()))
        hbb_dir = located.parent.parent / "labels_hbb"
    path = Path(hbb_dir) / f"{image.stem}.txt"
    write_atomically(path, "".join(line + os.linesep for line in lines).encode())
    return path


def _checked(rows: ArrayLike, columns: int, name: str) -> Boxes:
    table = np.asarray(rows, dtype=np.float64)
    if table.size and (table.ndim != 2 or table.shape[1] < columns):
        fields = " ".join(["class", "xc", "yc", "w", "h", "conf"][:columns])
        raise InputError(f"{name} must be (N, {columns}) rows of `{fields}`, but has shape {table.shape}.")
    return Boxes.from_rows(table)

"""What a check is given: a batch of images, with their boxes matched to their detections."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Boxes
from hbb2obb_gui.core.geometry import (
    Floats,
    Indices,
    Mask,
    Pairs,
    area,
    intersection,
    one_to_one,
    overlapping_pairs,
    polygons,
)
from hbb2obb_gui.findings.appearance import NO_APPEARANCES, appearances_of
from hbb2obb_gui.findings.compare import MISPLACED_IOU, NO_SUGGESTION, NONE, Comparison, ImageBoxes, Rules
from hbb2obb_gui.findings.disputes import Dispute
from hbb2obb_gui.findings.fits import FitOrigin, fit_origins
from hbb2obb_gui.findings.kinds import MATCHED, MISSED, UNCHECKED, Kind, column

IN_REGION = 0.5  # With this share of its area in a region to ignore, a detection is no extra.


class Found(NamedTuple):
    """What a check yields: any number of findings of one kind. Each array has an entry for each of them."""

    kind: Kind
    box: Indices | None = None
    detection: Indices | None = None  # A finding needs a box or a detection: see `Context.placeholders`.
    twin: Indices | None = None  # A second box that the finding is about.
    iou: Floats | None = None  # With the detection or the twin.
    weak: Mask | bool = False  # Listed only where the ranking gives it a chance.
    doubt: Floats | None = None  # For a kind that is ranked by `Priority.DOUBT`.
    suggestions: Boxes | None = None  # What accepting would take. By default, the detections.


_COLUMNS = ("box", "detection", "twin", "iou", "weak", "doubt")
_FOUND = np.dtype(
    [
        *((name, np.intp) for name in ("kind", "box", "detection", "twin", "suggestion")),
        *((name, np.float64) for name in ("iou", "doubt")),
        ("weak", bool),
    ]
)


class Context:
    """Each array holds one image after another. The fields that `Comparison` has too mean the same there."""

    def __init__(self, images: Sequence[ImageBoxes], rules: Rules) -> None:
        self.images, self.rules = images, rules
        self.sizes = np.array([each.size for each in images], dtype=np.intp).reshape(-1, 2)
        self.has_detections = np.array([each.detections is not None for each in images], dtype=bool)
        self.boxes, self.box_image = _joined([each.boxes for each in images])
        self.detections, self.detection_image = _joined([each.detections or NO_BOXES for each in images])
        self.regions, self._region_image = _joined([each.regions for each in images])
        self.box_ignored = np.isin(self.boxes.classes, list(rules.ignored))
        self.box_compared = is_among(self.boxes.classes, rules.detectable) & ~self.box_ignored
        self.box_compared &= self.has_detections[self.box_image]
        self.asked_with = np.full(len(self.detections), NONE, dtype=np.intp)
        self.disputes: dict[tuple[int, int], Dispute] = {}  # By box and detection.
        self.fits = _fit_origins(images)
        self.appearances = None
        if any(len(each.appearances) for each in images):
            of_boxes = (appearances_of(each.boxes, each.appearances) for each in images)
            of_detections = (appearances_of(each.detections or NO_BOXES, each.appearances) for each in images)
            self.appearances = np.concatenate([*of_boxes, *of_detections])
        self.found = np.zeros(0, _FOUND)  # The findings of the checks so far.
        self._suggestions: list[Boxes] = []  # Those that aren't detections.
        self._match()

    def _match(self) -> None:
        self.confident = self.detections.scores >= self.rules.conf
        least_iou = min(MISPLACED_IOU, self.rules.match_iou)
        self.pairs = self.overlapping(self.detections, self.detection_image, least_iou)
        box, detection, overlap = self.pairs
        able = self.box_compared[box] & self.confident[detection] & (overlap >= self.rules.match_iou)
        self.matches = box, detection, overlap = one_to_one(box[able], detection[able], overlap[able])
        self.box_match = np.full(len(self.boxes), NONE, dtype=np.intp)
        self.box_iou = np.zeros(len(self.boxes))
        self.box_match[box], self.box_iou[box] = detection, overlap
        self.differs = self.boxes.classes[box] != self.detections.classes[detection]  # Per match.
        self.in_region = self._in_regions()  # Per detection. A matched one never is.
        self.in_region[detection] = False
        matched = self._per_image(self.box_image[box])
        compared = self._per_image(self.box_image[self.box_compared])
        shown = self._per_image(self.detection_image[self.confident & ~self.in_region])
        conflicts = self._per_image(self.box_image[box[self.differs]])
        self._counts = np.column_stack([matched, compared - matched, shown - matched, conflicts])

    def _per_image(self, image: Indices) -> Indices:
        return np.bincount(image, minlength=len(self.images))

    def overlapping(self, others: Boxes, their_image: Indices, min_iou: float) -> Pairs:
        """The pairs of a box and one of `others` in the same image."""
        images = (self.box_image, their_image) if len(self.images) > 1 else None
        return self.as_drawn.overlapping(others, min_iou, images)

    @cached_property
    def as_drawn(self) -> Boxes:
        """The boxes, with each untouched fit's bounds replaced by its upright box's.

        A slanted rectangle's bounds are wider than its object, so an upright detection would seem misplaced.
        """
        bounds = self.boxes.bounds.copy()
        for box, origin in self.fits.items():
            if origin.untouched:
                bounds[box] = origin.fit.upright.bounds
        return replace(self.boxes, bounds=bounds)

    def _in_regions(self) -> Mask:
        """Per detection, whether it lies mostly in regions to ignore. Regions that adjoin add up."""
        corners, shared = self.detections.corners, np.zeros(len(self.detections))
        marked = self.boxes[self.box_ignored], self.box_image[self.box_ignored]
        for regions, image in (marked, (self.regions, self._region_image)):
            if len(regions):
                images = (image, self.detection_image) if len(self.images) > 1 else None
                region, detection, _ = overlapping_pairs(regions.corners, corners, 0, images)
                np.add.at(shared, detection, _area_in(regions[region], self.detections[detection]))
        return np.asarray(shared > IN_REGION * area(corners))

    def boxes_with(self, *kinds: Kind) -> Mask:
        """Per box, whether an earlier check has given it a finding of one of these kinds."""
        found = self.found[column(self.found["kind"], kinds.__contains__)]
        has_one = np.zeros(len(self.boxes) + 1, dtype=bool)  # The last is for NONE.
        has_one[found["box"]] = True
        return has_one[:-1]

    def placeholders(self, boxes: Boxes, image: Indices) -> Indices:
        """Add detections for findings that have neither a box nor a real detection to be about."""
        first = len(self.detections)
        self.detections = Boxes.joined([self.detections, replace(boxes, scores=np.zeros(len(boxes)))])
        self.detection_image = np.append(self.detection_image, image)
        self.asked_with = np.append(self.asked_with, np.full(len(boxes), NONE))
        if self.appearances is not None:
            self.appearances = np.concatenate([self.appearances, appearances_of(boxes, NO_APPEARANCES)])
        return np.arange(first, len(self.detections))

    def add(self, found: Found) -> None:
        subjects = found.detection if found.box is None else found.box
        if subjects is None or not len(subjects):
            return
        rows = np.zeros(len(subjects), _FOUND)
        rows["kind"] = found.kind
        rows["box"] = rows["detection"] = rows["twin"] = rows["suggestion"] = NONE
        for name in _COLUMNS:
            if getattr(found, name) is not None:
                rows[name] = getattr(found, name)
        if found.suggestions is not None:
            rows["suggestion"] = sum(map(len, self._suggestions)) + np.arange(len(rows))
            self._suggestions.append(found.suggestions)
        self.found = np.frombuffer(
            self.found.tobytes() + rows.tobytes(), _FOUND
        )  # Quicker than NumPy's join.

    def comparison(self) -> Comparison:
        left_out = np.array([each.left_out for each in self.images], dtype=bool)
        found = self.found
        image = np.maximum(
            np.append(self.box_image, 0)[found["box"]], np.append(self.detection_image, 0)[found["detection"]]
        )
        urgency = np.append(self.detections.scores, 0.0)[found["detection"]] + found["doubt"]
        order = np.lexsort((found["box"], -urgency, column(found["kind"], lambda kind: kind.order), image))
        order = order[~left_out[image[order]]]
        kind, box, detection, twin, suggestion, weak = (
            found[name][order] for name in ("kind", "box", "detection", "twin", "suggestion", "weak")
        )
        suggestions = Boxes.joined([self.detections, *self._suggestions, NO_SUGGESTION])
        suggestions = suggestions[np.where(suggestion == NONE, detection, len(self.detections) + suggestion)]
        suggestions.scores[(suggestion == NONE) & (detection >= len(self.confident))] = (
            np.nan
        )  # Placeholders.

        box_kind = np.where(self.box_match != NONE, MATCHED, np.where(self.box_compared, MISSED, UNCHECKED))
        box_kind[twin[twin != NONE]] = kind[twin != NONE]
        drawn = np.flatnonzero((box != NONE) & ~weak)[::-1]  # A box's first finding gives its colour.
        box_kind[box[drawn]] = kind[drawn]
        box_kind[left_out[self.box_image]] = UNCHECKED
        subjects = enumerate(zip(box.tolist(), detection.tolist(), strict=True)) if self.disputes else ()
        return Comparison(
            sizes=self.sizes,
            has_detections=self.has_detections,
            counts=self._counts,
            boxes=self.boxes,
            box_image=self.box_image,
            box_compared=self.box_compared,
            box_kind=box_kind,
            box_match=self.box_match,
            box_iou=self.box_iou,
            box_ignored=self.box_ignored,
            detections=self.detections,
            detection_image=self.detection_image,
            asked_with=self.asked_with,
            real_detections=len(self.confident),
            regions=self.regions,
            appearances=self.appearances,
            fits=self.fits,
            disputes={at: self.disputes[subject] for at, subject in subjects if subject in self.disputes},
            depends_on_decisions=bool(self.disputes or left_out.any()),
            annotator=self.rules.annotator,
            image=image[order],
            kind=kind,
            box=box,
            detection=detection,
            twin=twin,
            iou=found["iou"][order],
            weak=weak,
            doubt=found["doubt"][order],
            suggestions=suggestions,
        )


def is_among(classes: Indices, allowed: frozenset[int] | None) -> Mask:
    """Which classes are allowed. None allows all."""
    if allowed is None:
        return np.ones(len(classes), dtype=bool)
    return np.fromiter(map(allowed.__contains__, classes.tolist()), dtype=bool, count=len(classes))


def _joined(parts: Sequence[Boxes]) -> tuple[Boxes, Indices]:
    return Boxes.joined(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _fit_origins(images: Sequence[ImageBoxes]) -> dict[int, FitOrigin]:
    """By box, counted over all the images."""
    found, first = dict[int, FitOrigin](), 0
    for image in images:
        if image.oriented_fits:
            found |= {
                first + box: each for box, each in fit_origins(image.boxes, image.oriented_fits).items()
            }
        first += len(image.boxes)
    return found


def _area_in(regions: Boxes, detections: Boxes) -> Floats:
    """The area that each detection shares with its region, or with the region's outline if it has one."""
    shared = intersection(regions.corners, detections.corners)
    for pair, region in enumerate(() if regions.outlines is None else regions):
        if region.border and len(region.border.points) > 2:
            bounds = detections.at(pair)._replace(outline=None).frame.outline
            shared[pair] = polygons(region.border.points).intersection(polygons(bounds.points)).area
    return shared

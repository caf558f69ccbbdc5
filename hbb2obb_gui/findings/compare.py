"""Compare hand-drawn boxes with detections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Bounds, Box, Boxes, rounded
from hbb2obb_gui.core.geometry import (
    Floats,
    Indices,
    Mask,
    Pairs,
    Size,
    area,
    intersection,
    iou,
    one_to_one,
    overlapping_pairs,
    polygons,
    solid,
)
from hbb2obb_gui.findings.disputes import Dispute
from hbb2obb_gui.findings.fits import BoxConversion, Descent, descents
from hbb2obb_gui.findings.looks import NO_LOOKS, Looks, looks_of

MISPLACED_IOU = 0.2
DUPLICATE_IOU = 0.8
CLUSTER_IOU = 0.5
LOOSE_IOU = 0.8  # A match under this may be a badly placed box.
INSIDE = 0.8  # A detection with this share of its area in a box of its class is a fragment of that box.
NEARLY_AS_SURE = 0.8  # As a share of another detection's confidence.
PLAINLY_UNLIKE = 2.0  # A look's doubt, as log-odds: about seven to one.
IN_REGION = 0.5  # With this share of its area in a region to ignore, a detection is no extra.
TRUSTED = 0.6  # With less precision or recall, most findings are the detector's mistakes.
NONE = -1


class Kind(IntEnum):
    """The findings, in the order in which an image shows them, then the states that need no decision."""

    EXTRA = 0
    CONFLICT = 1
    MISPLACED = 2
    DUPLICATE = 3
    MISSED = 4
    EMPTY = 5
    OUTSIDE = 6
    UNKNOWN_CLASS = 7
    UNLIKE = 8
    FIT = 9
    DISPUTED = 10
    MATCHED = 11
    UNCHECKED = 12

    @property
    def key(self) -> str:
        """The name in the store and in reports."""
        return self.name.lower()

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").capitalize()


@dataclass(frozen=True)
class Rules:
    conf: float = 0.25
    match_iou: float = 0.5
    detectable: frozenset[int] | None = None  # The classes that the detector can give; None is all.
    known: frozenset[int] | None = None  # The classes that have names; None where there are no names.
    ignored: frozenset[int] = frozenset()  # The classes whose boxes mark regions to ignore.
    other: str = ""  # The folder of a second annotator's labels, where those stand for detections.


# Counted as `merge_detections` does: a conflict is matched too, and an object's second detection is extra.
COUNTED = ("matched", "missed", "extra", "conflicts")


class ImageBoxes(NamedTuple):
    boxes: Boxes
    detections: Boxes | None  # In the dataset's classes; None means that there are none yet.
    size: Size
    looks: Looks = NO_LOOKS
    flagged: Sequence[
        Bounds
    ] = ()  # Flagged extras. They aren't joined with others, which would hide their notes.
    regions: Boxes = NO_BOXES  # To ignore, besides the boxes of `Rules.ignored`.
    conversions: Sequence[BoxConversion] = ()
    disputes: Sequence[Dispute] = ()
    left_out: bool = False  # It has no findings.


@dataclass(frozen=True)
class Comparison:
    """The findings of one image or of several. With several, each array holds one image after another."""

    # Per image:
    sizes: Indices
    has_detections: Mask
    counts: Indices  # A column for each of COUNTED.

    # Per box:
    boxes: Boxes
    box_image: Indices
    box_compared: Mask  # False without detections, and for a class that the detector lacks.
    box_kind: Indices  # How it is drawn.
    box_match: Indices  # Its detection, or NONE.
    box_iou: Floats  # The IoU with that detection.
    box_ignored: Mask  # It marks a region to ignore.

    # Per detection:
    detections: Boxes  # Those under the confidence threshold too, and one for each dispute with no label.
    detection_image: Indices
    asked_with: Indices  # Another detection of the same object, whose extra answers for both; or NONE.

    regions: Boxes  # The regions to ignore that aren't boxes.
    looks: Looks | None  # Per box, and then per detection. None where no image has any.
    fits: dict[int, Descent]  # By box, for those that `orient` made.
    disputes: dict[int, Dispute]  # By finding.
    is_plain: bool  # No image has a dispute or is left out, so no decision can outdate the comparison.
    other: str  # As in `Rules`.

    # Per finding, in the order of review:
    image: Indices
    kind: Indices
    box: Indices  # NONE for an extra. For a duplicate, the later box.
    detection: Indices  # NONE unless the detector proposes something.
    twin: Indices  # A duplicate's earlier box, else NONE.
    iou: Floats  # With the detection or the twin.
    weak: Mask  # A loose match, a faint detection or a mild doubt: shown only where the ranking asks.

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def detected(self) -> bool:
        return bool(self.has_detections.all())

    def is_of(self, image: ImageBoxes) -> bool:
        """Whether comparing `image` under the same rules would give this again."""
        return (
            (self.sizes.tolist(), self.detected) == ([list(image.size)], image.detections is not None)
            and self.is_plain
            and not (image.disputes or image.left_out)
            and image.boxes.equals(self.boxes)
            and bool(image.conversions) == bool(self.fits)
            and image.regions.equals(self.regions)
            and (image.detections or NO_BOXES).equals(self.detections)
        )

    @cached_property
    def subjects(self) -> Boxes:
        """Per finding, what it is about: the box, or an extra's detection."""
        which = np.where(self.box == NONE, len(self.boxes) + self.detection, self.box)
        return Boxes.joined([self.boxes, self.detections])[which]

    @cached_property
    def proposals(self) -> Boxes:
        """Per finding, its detection or the class that it looks like; else the class NONE, and all NaN."""
        proposals = Boxes.joined([self.detections, _NO_PROPOSAL])[
            np.where(self.kind == Kind.DISPUTED, NONE, self.detection)
        ]
        if self.looks is not None:
            looks = self.looks[self.box]
            named = (self.kind == Kind.UNLIKE) & (looks["other"] != NONE)
            proposals.classes[named], proposals.scores[named] = (
                looks["other"][named],
                looks["other_chance"][named],
            )
            proposals.bounds[named] = self.boxes.bounds[self.box[named]]
        return proposals

    @property
    def unchecked(self) -> Mask:
        """Per box, whether it wasn't compared with detections. A region to ignore doesn't need to be."""
        return ~self.box_compared & ~self.box_ignored

    @property
    def scores(self) -> Floats:
        """Per box, as `MergeReport.scores`."""
        return np.append(self.detections.scores, 1.0)[self.box_match]


_NO_PROPOSAL = Boxes.of([Box(NONE, np.full(4, np.nan))])


def compare(images: Sequence[ImageBoxes], rules: Rules) -> Comparison:
    """One image costs nearly as much as dozens, so give many at once."""
    found = _Finder(images, rules)
    found.check_boxes()
    counts = found.compare_with_detections()
    found.check_looks()
    found.check_fits()
    found.check_disputes(images)
    return found.finish(counts)


class _Finder:
    def __init__(self, images: Sequence[ImageBoxes], rules: Rules) -> None:
        self.rules = rules
        self.sizes = np.array([each.size for each in images], dtype=np.intp).reshape(-1, 2)
        self.has_detections = np.array([each.detections is not None for each in images], dtype=bool)
        self.boxes, self.box_image = _joined([each.boxes for each in images])
        self.detections, self.detection_image = _joined([each.detections or NO_BOXES for each in images])
        self.box_compared = _among(self.boxes.classes, rules.detectable) & self.has_detections[self.box_image]
        self.regions, self.region_image = _joined([each.regions for each in images])
        self.box_ignored = np.isin(self.boxes.classes, list(rules.ignored))
        self.box_compared &= ~self.box_ignored
        self.box_kind = np.full(len(self.boxes), Kind.UNCHECKED, dtype=np.intp)
        self.box_match = np.full(len(self.boxes), NONE, dtype=np.intp)
        self.box_iou = np.zeros(len(self.boxes))
        self.explained = np.zeros(len(self.boxes), dtype=bool)  # A check has already said what is wrong.
        self.asked_with = np.full(len(self.detections), NONE, dtype=np.intp)
        self.flagged = {(place, bounds) for place, each in enumerate(images) for bounds in each.flagged}
        self.looks = None
        if any(len(each.looks) for each in images):
            of_boxes = (looks_of(each.boxes, each.looks) for each in images)
            of_detections = (looks_of(each.detections or NO_BOXES, each.looks) for each in images)
            self.looks = np.concatenate([*of_boxes, *of_detections])
        self.fits = _descents(images)
        self.disputes: dict[tuple[int, int], Dispute] = {}  # By box and detection.
        self.left_out = np.array([each.left_out for each in images], dtype=bool)
        self.doubts = np.zeros(len(self.boxes) + 1)  # Per box, its fit's doubt. The last is for NONE.
        self.duplicates = self.twins = np.empty(0, dtype=np.intp)
        self.tables: list[Floats] = [np.empty((0, 6))]  # Findings: kind, box, detection, twin, IoU, weak.

    def add(
        self,
        kind: Kind,
        box: Indices | None = None,
        detection: Indices | None = None,
        twin: Indices | None = None,
        iou: Floats | None = None,
        weak: bool = False,
    ) -> None:
        subject = detection if box is None else box
        if subject is None or not len(subject):
            return
        table = np.empty((len(subject), 6))
        table[:] = kind.value, NONE, NONE, NONE, 0, weak
        for column, values in enumerate((box, detection, twin, iou), start=1):
            if values is not None:
                table[:, column] = values
        self.tables.append(table)

    def check_boxes(self) -> None:
        """The findings that need no detector."""
        corners, size = self.boxes.corners, self.sizes[self.box_image]
        empty = self.boxes.sides.min(axis=1) <= 0
        # Rounding to three decimals, or to whole pixels, puts an edge just outside.
        slack = np.maximum(1.0, 0.001 * size)
        outside = ((corners[:, :2] < -slack) | (corners[:, 2:] > size + slack)).any(axis=1) & ~empty
        # At the border an oriented box's corners jut out, which a trainer allows.
        outside &= ~(
            self.boxes.oriented & (np.abs(self.boxes.bounds / np.tile(size, 2) - 0.5) <= 0.5).all(axis=1)
        )
        unknown = ~_among(self.boxes.classes, self.rules.known)
        for kind, mask in ((Kind.EMPTY, empty), (Kind.OUTSIDE, outside), (Kind.UNKNOWN_CLASS, unknown)):
            self.add(kind, np.flatnonzero(mask))
        image = self.box_image if len(self.sizes) > 1 else None
        earlier, later, overlap = self.boxes.overlapping_each_other(DUPLICATE_IOU, image)
        pairs = np.flatnonzero(~self.box_ignored[earlier] & ~self.box_ignored[later])
        if len(pairs):
            pairs = pairs[_best_per(later[pairs], earlier[pairs], overlap[pairs])]
            self.duplicates, self.twins = later[pairs], earlier[pairs]
            self.add(Kind.DUPLICATE, self.duplicates, twin=self.twins, iou=overlap[pairs])
        self.explained = empty | unknown | self.box_ignored
        self.explained[self.duplicates] = True

    def compare_with_detections(self) -> Indices:
        rules = self.rules
        checked = self.box_compared
        confident = self.detections.scores >= rules.conf
        pairs = self._overlapping(self.detections, self.detection_image, min(MISPLACED_IOU, rules.match_iou))
        box, detection, overlap = pairs
        able = checked[box] & confident[detection] & (overlap >= rules.match_iou)
        box, detection, overlap = one_to_one(box[able], detection[able], overlap[able])
        self.box_match[box], self.box_iou[box] = detection, overlap
        self.box_kind[checked] = Kind.MISSED
        self.box_kind[box] = Kind.MATCHED
        differs = self.boxes.classes[box] != self.detections.classes[detection]
        asked = differs & (self._support(pairs)[box] < self.detections.scores[detection])
        self.add(Kind.CONFLICT, box[asked], detection[asked], iou=overlap[asked])
        loose = ~differs & (overlap < LOOSE_IOU) & ~self.explained[box]
        self.add(Kind.MISPLACED, box[loose], detection[loose], iou=overlap[loose], weak=True)
        # One detection can match only one of two duplicates; the other isn't missed.
        self.explained[self.twins[self.box_match[self.duplicates] != NONE]] = True
        in_region = self._in_regions()
        in_region[detection] = False
        self._sort_leftovers(pairs, confident, detection, in_region)
        matched, boxes, shown, conflicts = (
            np.bincount(images, minlength=len(self.sizes))
            for images in (
                *(self.box_image[box], self.box_image[checked]),
                *(self.detection_image[confident & ~in_region], self.box_image[box[differs]]),
            )
        )
        return np.column_stack([matched, boxes - matched, shown - matched, conflicts])

    def check_looks(self) -> None:
        """Find boxes that look unlike their class. For one that has a finding, the look is only evidence."""
        if self.looks is None:
            return
        table, looks = np.concatenate(self.tables), self.looks[: len(self.boxes)]
        asked = table[table[:, 0] != Kind.OUTSIDE, 1]
        odd = (looks["doubt"] > 0) & ~self.explained & ~np.isin(np.arange(len(looks)), asked)
        odd &= (looks["other"] == NONE) | _among(looks["other"].astype(np.intp), self.rules.known)
        plain = (looks["doubt"] >= PLAINLY_UNLIKE) & (self.box_match == NONE)
        self.add(Kind.UNLIKE, np.flatnonzero(odd & plain))
        self.add(Kind.UNLIKE, np.flatnonzero(odd & ~plain), weak=True)

    def check_fits(self) -> None:
        """Each box that `orient` fitted is a finding until somebody has kept or corrected it."""
        asked = [box for box, each in self.fits.items() if each.untouched and not self.box_ignored[box]]
        self.doubts[asked] = [self.fits[box].conversion.doubt for box in asked]
        self.add(Kind.FIT, np.array(asked, np.intp))

    def check_disputes(self, images: Sequence[ImageBoxes]) -> None:
        """A dispute takes the place of whatever else would be asked about its object."""
        for place, dispute in ((at, each) for at, image in enumerate(images) for each in image.disputes):
            corners, table = solid(np.array(dispute.place)), np.concatenate(self.tables)
            overlap = iou(solid(self.boxes.bounds), corners) * (self.box_image == place) * dispute.has_label
            overlap[[box for box, _ in self.disputes if box != NONE]] = 0
            overlap += 1e-3 * (self.boxes.classes == dispute.labelled)  # Two classes may share one box.
            if overlap.max(initial=0) >= CLUSTER_IOU:
                box, detection = int(overlap.argmax()), NONE
                same = table[:, 1] == box
            else:
                box, detection = NONE, len(self.detections)
                near = (iou(self.detections.corners, corners) >= CLUSTER_IOU) & (
                    self.detection_image == place
                )
                same = (table[:, 0] == Kind.EXTRA) & np.isin(table[:, 2], np.flatnonzero(near))
                self._add_placeholder(dispute.first_box._replace(score=0), place)
            self.tables, self.disputes[box, detection] = [table[~same]], dispute
            self.add(Kind.DISPUTED, np.array([box]), np.array([detection]))

    def _add_placeholder(self, box: Box, place: int) -> None:
        """A finding with no box needs a detection to be about."""
        self.detections = Boxes.joined([self.detections, Boxes.of([box])])
        self.detection_image = np.append(self.detection_image, place)
        self.asked_with = np.append(self.asked_with, NONE)
        if self.looks is not None:
            self.looks = np.concatenate([self.looks, looks_of(Boxes.of([box]), NO_LOOKS)])

    def _support(self, pairs: Pairs) -> Floats:
        """Per box, the highest confidence with which the detector sees its object in its own class."""
        box, detection, overlap = pairs
        agrees = (overlap >= self.rules.match_iou) & (
            self.boxes.classes[box] == self.detections.classes[detection]
        )
        support = np.full(len(self.boxes), -1.0)
        np.maximum.at(support, box[agrees], self.detections.scores[detection[agrees]])
        return support

    def _overlapping(self, others: Boxes, their_image: Indices, min_iou: float) -> Pairs:
        images = (self.box_image, their_image) if len(self.sizes) > 1 else None
        return self._as_drawn.overlapping(others, min_iou, images)

    @cached_property
    def _as_drawn(self) -> Boxes:
        """The boxes, with each untouched fit's bounds replaced by its upright box's.

        A slanted rectangle's bounds are wider than its object, so an upright detection would seem misplaced.
        """
        bounds = self.boxes.bounds.copy()
        for box, descent in self.fits.items():
            if descent.untouched:
                bounds[box] = descent.conversion.upright.bounds
        return replace(self.boxes, bounds=bounds)

    def _in_regions(self) -> Mask:
        """Per detection, whether it lies mostly in regions to ignore. Regions that adjoin add up."""
        corners, shared = self.detections.corners, np.zeros(len(self.detections))
        marked = self.boxes[self.box_ignored], self.box_image[self.box_ignored]
        for regions, image in (marked, (self.regions, self.region_image)):
            if len(regions):
                images = (image, self.detection_image) if len(self.sizes) > 1 else None
                region, detection, _ = overlapping_pairs(regions.corners, corners, 0, images)
                np.add.at(shared, detection, _area_in(regions[region], self.detections[detection]))
        return np.asarray(shared > IN_REGION * area(corners))

    def _sort_leftovers(self, pairs: Pairs, confident: Mask, matched: Indices, in_region: Mask) -> None:
        """Turn the unmatched boxes and detections into misplaced, missed and extra findings."""
        box, detection, overlap = pairs
        overlap = overlap * ~self.box_ignored[box]
        free = np.ones(len(self.detections), dtype=bool)
        free[matched] = free[detection[overlap >= self.rules.match_iou]] = False
        missed = (self.box_kind == Kind.MISSED) & ~self.explained
        near = missed[box] & free[detection] & confident[detection] & (overlap >= MISPLACED_IOU)
        if near.any():
            box, detection, overlap = box[near], detection[near], overlap[near]
            mutual = np.intersect1d(_best_per(box, detection, overlap), _best_per(detection, box, overlap))
            self.add(Kind.MISPLACED, box[mutual], detection[mutual], iou=overlap[mutual])
            missed[box[mutual]] = free[detection[mutual]] = False
        self.add(Kind.MISSED, np.flatnonzero(missed))
        free &= ~in_region
        if free.sum() > 1:
            self._join_detections_of_one_object(np.flatnonzero(free))
            free &= self.asked_with == NONE
        self.add(Kind.EXTRA, detection=np.flatnonzero(free & confident))
        self.add(Kind.EXTRA, detection=np.flatnonzero(free & ~confident), weak=True)

    def _join_detections_of_one_object(self, free: Indices) -> None:
        """Set `asked_with`: the most confident stands for a cluster, or for the fragments in one box."""
        free = free[np.argsort(-self.detections.scores[free], kind="stable")]
        extras, image = self.detections[free], self.detection_image[free]
        by_image = np.argsort(image, kind="stable")
        many = len(self.sizes) > 1
        a, b, overlap = extras[by_image].overlapping_each_other(0, image[by_image] if many else None)
        a, b, overlap = by_image[np.append(a, b)], by_image[np.append(b, a)], np.tile(overlap, 2)
        same = overlap >= max(self.rules.match_iou, CLUSTER_IOU)
        nested = _is_fragment(extras, extras, (b, a, overlap)) & ~same
        # Several that are nearly as sure may be the objects, and the one around them a loose box.
        is_sure = nested & (extras.scores[b] >= NEARLY_AS_SURE * extras.scores[a])
        same |= nested & ~(is_sure & (np.bincount(a[is_sure], minlength=len(free))[a] > 1))
        leader, follower = np.sort([a[same], b[same]], axis=0)
        stands_for = np.full(len(free), NONE)
        while len(leader):  # As in non-maximum suppression, one that is suppressed suppresses no other.
            leads = ~np.isin(leader, follower)
            stands_for[follower[leads]] = leader[leads]
            left = (stands_for[leader] == NONE) & (stands_for[follower] == NONE)
            leader, follower = leader[left], follower[left]
        box, b, overlap = self._overlapping(extras[by_image], image[by_image], 0)
        b = by_image[b]
        inside = np.flatnonzero(
            _is_fragment(extras, self._as_drawn, (b, box, overlap)) & (stands_for[b] == NONE)
        )
        inside = inside[_best_per(b[inside], box[inside], overlap[inside])]
        first = np.full(len(self.boxes), len(free))
        np.minimum.at(first, box[inside], b[inside])
        stands_for[b[inside]] = np.where(first[box[inside]] == b[inside], NONE, first[box[inside]])
        self.asked_with[free] = np.append(free, NONE)[stands_for]
        for each in free[stands_for != NONE].tolist() if self.flagged else ():
            if (self.detection_image[each], rounded(self.detections.bounds[each])) in self.flagged:
                self.asked_with[each] = NONE

    def finish(self, counts: Indices) -> Comparison:
        table = np.concatenate(self.tables)
        kind, box, detection, _ = table[:, :4].T.astype(np.intp)
        image = np.maximum(np.append(self.box_image, 0)[box], np.append(self.detection_image, 0)[detection])
        urgency = np.append(self.detections.scores, 0.0)[detection] + self.doubts[box] * (kind == Kind.FIT)
        order = np.lexsort((box, -urgency, kind, kind != Kind.DISPUTED, image))
        order = order[~self.left_out[image[order]]]
        table = table[order]
        kind, box, detection, twin = table[:, :4].T.astype(np.intp)
        weak = table[:, 5] > 0
        self.box_kind[self.twins] = Kind.DUPLICATE
        drawn = np.flatnonzero((box != NONE) & ~weak)[::-1]  # A box's first finding gives its colour.
        self.box_kind[box[drawn]] = kind[drawn]
        self.box_kind[self.left_out[self.box_image]] = Kind.UNCHECKED
        disputed = np.flatnonzero(kind == Kind.DISPUTED).tolist()
        return Comparison(
            disputes={at: self.disputes[box[at], detection[at]] for at in disputed},
            is_plain=not (self.disputes or self.left_out.any()),
            other=self.rules.other,
            sizes=self.sizes,
            box_image=self.box_image,
            box_compared=self.box_compared,
            detection_image=self.detection_image,
            asked_with=self.asked_with,
            looks=self.looks,
            fits=self.fits,
            image=image[order],
            boxes=self.boxes,
            detections=self.detections,
            has_detections=self.has_detections,
            counts=counts,
            box_kind=self.box_kind,
            box_match=self.box_match,
            box_iou=self.box_iou,
            box_ignored=self.box_ignored,
            regions=self.regions,
            kind=kind,
            box=box,
            detection=detection,
            twin=twin,
            iou=table[:, 4],
            weak=weak,
        )


def _joined(parts: Sequence[Boxes]) -> tuple[Boxes, Indices]:
    return Boxes.joined(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _descents(images: Sequence[ImageBoxes]) -> dict[int, Descent]:
    """By box, counted over all the images."""
    found, first = dict[int, Descent](), 0
    for image in images:
        if image.conversions:
            found |= {first + box: each for box, each in descents(image.boxes, image.conversions).items()}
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


def _is_fragment(parts: Boxes, wholes: Boxes, pairs: Pairs) -> Mask:
    """Per pair of a part and a whole, whether the part lies mostly inside the whole, and has its class."""
    first, second, overlap = pairs
    part, whole = parts.sides.prod(axis=1)[first], wholes.sides.prod(axis=1)[second]
    shared = overlap / (1 + overlap) * (part + whole)
    return np.asarray((parts.classes[first] == wholes.classes[second]) & (shared >= INSIDE * part))


def _among(classes: Indices, allowed: frozenset[int] | None) -> Mask:
    if allowed is None:
        return np.ones(len(classes), dtype=bool)
    return np.fromiter(map(allowed.__contains__, classes.tolist()), dtype=bool, count=len(classes))


def _best_per(owner: Indices, partner: Indices, overlap: Floats) -> Indices:
    """For each distinct owner, the position of its pair with the highest overlap, then the first partner."""
    order = np.lexsort((partner, -overlap))
    return order[np.unique(owner[order], return_index=True)[1]]

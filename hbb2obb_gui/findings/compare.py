"""What goes into comparing images' boxes with their detections, and what comes out. `checks` does it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Bounds, Box, Boxes, Form, same_shape
from hbb2obb_gui.core.geometry import Floats, Indices, Mask, Size
from hbb2obb_gui.findings.appearance import NO_APPEARANCES, Appearances
from hbb2obb_gui.findings.disputes import Dispute
from hbb2obb_gui.findings.finding import Rows, box_beside, box_ids, finding_ids, finding_rows
from hbb2obb_gui.findings.fits import FitOrigin, OrientedFit
from hbb2obb_gui.findings.kinds import Accept, Kind, accepting

MISPLACED_IOU = 0.2
TRUSTED = 0.6  # With less precision or recall, most findings are the detector's mistakes.
NONE = -1
NO_SUGGESTION = Boxes.of([Box(NONE, np.full(4, np.nan))])


@dataclass(frozen=True)
class Rules:
    conf: float = 0.25
    match_iou: float = 0.5
    detectable: frozenset[int] | None = None  # The classes that the detector can give; None is all.
    known: frozenset[int] | None = None  # The classes that have names; None where there are no names.
    ignored: frozenset[int] = frozenset()  # The classes whose boxes mark regions to ignore.
    annotator: str = ""  # The folder of a second annotator's labels, where those stand for detections.


# Counted as `merge_detections` does: a conflict is matched too, and an object's second detection is extra.
COUNTED = ("matched", "missed", "extra", "conflicts")


class ImageBoxes(NamedTuple):
    boxes: Boxes
    detections: Boxes | None  # In the dataset's classes; None means that there are none yet.
    size: Size
    appearances: Appearances = NO_APPEARANCES
    # The flagged extras. Joining one with another detection would hide its note.
    flagged: Sequence[Bounds] = ()
    regions: Boxes = NO_BOXES  # To ignore, besides the boxes of `Rules.ignored`.
    oriented_fits: Sequence[OrientedFit] = ()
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
    detections: Boxes  # Those under the confidence threshold too, and then any placeholders.
    detection_image: Indices
    asked_with: Indices  # Another detection of the same object, which is asked about in its place; or NONE.
    real_detections: int  # How many of them are no placeholders.

    regions: Boxes  # The regions to ignore that aren't boxes.
    appearances: Appearances | None  # Per box, and then per detection. None where no image has any.
    fits: dict[int, FitOrigin]  # By box, for those that `orient` made.
    disputes: dict[int, Dispute]  # By finding.
    depends_on_decisions: bool  # An image has a dispute or is left out.
    annotator: str  # As in `Rules`.

    # Per finding, in the order of review:
    image: Indices
    kind: Indices
    box: Indices  # NONE for an extra. For a duplicate, the later box.
    detection: Indices  # NONE unless the detector proposes something.
    twin: Indices  # A duplicate's earlier box, else NONE.
    iou: Floats  # With the detection or the twin.
    weak: Mask  # A loose match, a faint detection or a mild doubt: shown only where the ranking asks.
    doubt: Floats  # As in `Found`.
    suggestions: Boxes  # What accepting would take. Where there is nothing, the class NONE, and all NaN.

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def detected(self) -> bool:
        return bool(self.has_detections.all())

    def is_of(self, image: ImageBoxes) -> bool:
        """Whether comparing `image` under the same rules would give this again."""
        return (
            (self.sizes.tolist(), self.detected) == ([list(image.size)], image.detections is not None)
            and not self.depends_on_decisions
            and not (image.disputes or image.left_out)
            and image.boxes.equals(self.boxes)
            and bool(image.oriented_fits) == bool(self.fits)
            and image.regions.equals(self.regions)
            and (image.detections or NO_BOXES).equals(self.detections)
        )

    @cached_property
    def subjects(self) -> Boxes:
        """Per finding, what it is about: the box, or an extra's detection."""
        which = np.where(self.box == NONE, len(self.boxes) + self.detection, self.box)
        return Boxes.joined([self.boxes, self.detections])[which]

    @cached_property
    def suggests_detection(self) -> Mask:
        """Per finding, whether its suggestion is a detection, and not the check's own."""
        return np.asarray((self.detection != NONE) & (self.detection < self.real_detections))

    @property
    def moves_to_detection(self) -> Mask:
        """Per finding, whether accepting it moves its box onto a detection."""
        return accepting(self.kind, Accept.MOVE) & self.suggests_detection

    @cached_property
    def rows(self) -> Rows:
        """The findings, as FINDING rows."""
        rows = finding_rows(self.kind, self.subjects, self.suggestions)
        rows["detected"] = self.suggests_detection
        rows["outlined"][list(self.disputes)] = True
        rows["id"] = finding_ids(rows, self.image)
        return rows

    @cached_property
    def box_rows(self) -> Rows:
        """The hand-drawn boxes with their matches, as FINDING rows."""
        matches = Boxes.joined([self.detections, NO_SUGGESTION])[self.box_match]
        rows = finding_rows(self.box_kind, self.boxes, matches)
        rows["is_box"], rows["detected"] = True, self.box_match != NONE
        rows["id"] = box_ids(rows, self.box_image)
        return rows

    @cached_property
    def positions(self) -> dict[int, int]:
        """Of one image: each finding's position, by its id."""
        return dict(zip(self.rows["id"].tolist(), range(len(self)), strict=True))

    @cached_property
    def box_positions(self) -> dict[int, int]:
        return dict(zip(self.box_rows["id"].tolist(), range(len(self.boxes)), strict=True))

    def drawn(self, finding: int, form: Form) -> tuple[Box, Box | None]:
        """For a crop: its subject, and its suggestion, its fit's upright box or another version of it."""
        subject, kind = self.subjects.at(finding), Kind.of(self.kind[finding])
        if dispute := self.disputes.get(finding):
            boxes = (each.box for each in dispute.versions if each.box)
            return subject, next((box for box in boxes if not same_shape(box, subject)), None)
        if self.box[finding] == NONE:
            return subject.as_new(form), None
        if kind.is_exact and self.box[finding] in self.fits:
            return subject, self.fits[self.box[finding]].fit.upright
        if box_beside(self.rows[finding]) is not None:
            return subject, self.suggestions.at(finding).beside(subject)
        return subject, None

    def remark(self, finding: int, names: Callable[[int], str]) -> str:
        """For a kind's reason: a dispute's versions, or what the segmenter said of a fit."""
        if dispute := self.disputes.get(finding):
            return "; ".join(dispute.told(names))
        origin = self.fits.get(self.box[finding])
        return origin.fit.reason if origin else ""

    @property
    def unchecked(self) -> Mask:
        """Per box, whether it wasn't compared with detections. A region to ignore doesn't need to be."""
        return ~self.box_compared & ~self.box_ignored

    @property
    def scores(self) -> Floats:
        """Per box, as `MergeReport.scores`."""
        return np.append(self.detections.scores, 1.0)[self.box_match]

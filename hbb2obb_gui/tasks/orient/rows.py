"""Bring one image's oriented rows in step with its upright boxes, and leave alone what people did to them."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from enum import Enum

from hbb2obb_gui.core.boxes import Box, Boxes, same_place
from hbb2obb_gui.core.geometry import SAME_BOX_IOU, Size, iou
from hbb2obb_gui.dataset.labels.diff import match_boxes
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.findings.fits import FitOrigin, OrientedFit, fit_origins


class Outcome(Enum):
    """What a run did with one box, as its summary words it."""

    FITTED = ""  # The summary's first line counts these.
    NO_MASK = "had no mask: still upright, and marked as doubtful"  # Counted among the fitted too.
    REGION = "stayed upright, marking what to ignore"
    RECLASSED = "took the upright box's new class"
    REMOVED = "went with the upright box"
    UNCHANGED = "needed nothing"
    CORRECTED = "stayed as corrected or drawn"
    DELETED = "stayed deleted"


class OrientedRows:
    """`labels` is the oriented file as it is now, and `earlier` what was last written into it.

    A `row` is a position among the upright boxes, and a `box` one among the oriented file's.
    """

    def __init__(self, uprights: Boxes, labels: Labels, size: Size, earlier: Sequence[OrientedFit]) -> None:
        self._labels, self._size, self._boxes = labels, size, labels.boxes(size)
        self.outcomes = Counter[Outcome]()
        self.oriented_fits = [OrientedFit(Box(box.class_id, box.bounds)) for box in uprights]
        self.wanted: list[int] = []  # The rows that need a fit.
        self._lines: dict[int, str] = {}  # By row.
        self._spare = set(range(len(self._boxes)))  # The boxes that no row has claimed.
        origins = fit_origins(self._boxes, earlier)
        box_of = {each.row: box for box, each in origins.items()}
        now_upright = [each.upright for each in self.oriented_fits]
        earlier_row = dict(sorted(match_boxes(now_upright, [each.upright for each in earlier]).items()))
        for row, old in list(earlier_row.items()):  # A neighbour must not inherit a deletion.
            now, before = uprights.at(row), earlier[old].upright
            if (
                old not in box_of
                and now.class_id != before.class_id
                and iou(now.corners, before.corners) < SAME_BOX_IOU
            ):
                del earlier_row[row]
        self._in_order = list(earlier_row.values()) == sorted(earlier_row.values())
        for row, old in earlier_row.items():
            self.oriented_fits[row] = earlier[old]._replace(upright=self.oriented_fits[row].upright)
            if (box := box_of.pop(old, None)) is None:
                self.outcomes[Outcome.DELETED] += 1
            else:
                self._follow(row, box, origins[box])
        for box in box_of.values():  # Their upright boxes have gone.
            if origins[box].untouched and self._boxes.classes[box] == origins[box].fit.upright.class_id:
                self.outcomes[Outcome.REMOVED] += 1
                self._spare.remove(box)
        new = [None if row in earlier_row else box for row, box in enumerate(now_upright)]
        spare = [box if at in self._spare else None for at, box in enumerate(self._boxes)]
        self.outcomes[Outcome.CORRECTED] += len(self._spare)
        for row, box in match_boxes(new, spare, SAME_BOX_IOU).items():  # Drawn in both folders.
            self._lines[row], new[row] = self._claim(box), None
        self.wanted = sorted([*self.wanted, *(row for row, box in enumerate(new) if box)])

    def fill(self, fitted: Iterator[OrientedFit], ignored: Container[int]) -> None:
        """Give each wanted row its line, from the next of `fitted`."""
        for row, fit in zip(self.wanted, fitted, strict=False):
            outline = fit.candidates[0] if fit.candidates else fit.upright.frame.outline
            line = self._lines[row] = self._labels.new_line(fit.upright.with_outline(outline), self._size)
            self.oriented_fits[row] = fit._replace(written=self._labels.box_of(line, self._size))
            if fit.upright.class_id in ignored:
                self.outcomes[Outcome.REGION] += 1
            else:
                self.outcomes[Outcome.FITTED] += 1
                if not fit.candidates:
                    self.outcomes[Outcome.NO_MASK] += 1

    def labels(self) -> Labels:
        """The new file, in the upright boxes' order. Lines that people added come last; a heading stays."""
        old, places = self._labels.lines, self._labels.box_lines.tolist()
        claimed = {place for box, place in enumerate(places) if box not in self._spare}
        first = min(places, default=len(old))
        added = (line for place, line in enumerate(old) if place >= first and place not in claimed)
        lines = [*old[:first], *(self._lines[row] for row in sorted(self._lines)), *added]
        is_unchanged = self._in_order and Counter(lines) == Counter(old)
        return self._labels if is_unchanged else self._labels.with_lines(lines)

    def _follow(self, row: int, box: int, origin: FitOrigin) -> None:
        """Carry a move or a new class over to the oriented box, unless someone has changed that."""
        now, before = self.oriented_fits[row].upright, origin.fit.upright
        class_id, line = self._boxes.classes[box], self._claim(box)
        follows_class = class_id in (before.class_id, now.class_id)
        if follows_class and origin.untouched and not same_place(now.bounds, before.bounds):
            self.oriented_fits[row] = OrientedFit(now)
            self.wanted.append(row)
            return
        if follows_class and class_id != now.class_id:
            line = self._labels.changed_line(line, self._size, class_id=now.class_id)
            outcome = Outcome.RECLASSED
        else:
            outcome = Outcome.UNCHANGED if follows_class and origin.untouched else Outcome.CORRECTED
        self._lines[row] = line
        self.outcomes[outcome] += 1

    def _claim(self, box: int) -> str:
        self._spare.remove(box)
        return self._labels.lines[int(self._labels.box_lines[box])]

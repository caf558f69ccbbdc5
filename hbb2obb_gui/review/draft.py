"""What each of the annotator's acts changes. `Session.commit` applies the result.

Accept never deletes a box, and reject never changes one.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.geometry import Floats, area, clip, iou, to_corners
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.store.changes import EDITED_BOX, IMAGE, WHOLE_IMAGE, Box, Change, Decision, LineEdit, Verdict


class Draft:
    """Collects acts on one image into one change. Indices are those of the review it starts from."""

    def __init__(self, review: ImageReview, match_iou: float) -> None:
        if review.document.locked:
            raise ReviewError(review.document.locked)
        self.review, self._match_iou = review, match_iou
        self._document, self._found = review.document, review.comparison
        self._labels = review.document.labels
        self._lines: dict[int, str | None] = {}  # By box: its new line, or None once deleted.
        self._new_lines: list[str] = []
        self._taken: Floats = to_corners(self._found.boxes[:, 1:5])  # With those that this change adds.
        self._added: list[Decision] = []
        self._removed: list[Decision] = []
        self._checks = self._rejects = False
        self.answers: dict[int, bool] = {}  # By finding: whether the label proved wrong.

    def accept(self, finding: int, class_id: int | None = None) -> None:
        kind, box = self.review.kind_of(finding), int(self._found.box[finding])
        row = self.review.rows[finding].copy()
        if kind is Kind.EXTRA:
            row[0] = row[0] if class_id is None else class_id
            if not self._add_proposal(row, float(self._found.confidence[finding])):
                return self.reject(finding)
        elif kind in (Kind.CONFLICT, Kind.MISPLACED):
            proposal = self._found.detections[self._found.detection[finding]]
            if kind is Kind.CONFLICT:
                row = self._rewrite(box, class_id=int(proposal[0]))
            else:
                row = self._rewrite(box, geometry=proposal[1:5])
        self.answers[finding] = kind in (Kind.EXTRA, Kind.CONFLICT, Kind.MISPLACED)
        if kind is Kind.EXTRA:
            self._decide(finding, Verdict.ACCEPT, class_id=int(row[0]), moved_to=_box(row))
        else:
            self._added.append(Decision(kind.key, Verdict.ACCEPT, _box(row), int(row[0])))

    def reject(self, finding: int) -> None:
        self.answers[finding] = False
        self._decide(finding, Verdict.REJECT)
        self._rejects = True

    def flag(self, finding: int, note: str = "") -> None:
        self._decide(finding, Verdict.FLAG, note=note)

    def adjust(self, finding: int, geometry: Floats) -> None:
        """Move an extra before it is accepted."""
        self._decide(finding, Verdict.ADJUST, moved_to=_box(np.append(0, geometry)))

    def draw(self, row: Floats) -> None:
        if self._is_visible(row[1:5]):
            self._append(row, 1.0)

    def move(self, box: int, geometry: Floats) -> None:
        if self._is_visible(geometry) or min(geometry[2:4]) <= 0:  # Clipping must not wipe a box out.
            self._edited(box, self._rewrite(box, geometry=geometry))

    def reclass(self, box: int, class_id: int) -> None:
        self._edited(box, self._rewrite(box, class_id=class_id))

    def delete(self, box: int) -> None:
        self._lines[box] = None
        self._answer_for(box, True)

    def mark_checked(self, checked: bool) -> None:
        self._removed += [decision for decision in self._document.decisions if decision.subject == IMAGE]
        if checked:
            self._added.append(Decision(IMAGE, Verdict.CHECKED, WHOLE_IMAGE, NONE))
            self._checks = True

    def change(self) -> Change:
        edits = []
        for box in sorted(self._lines, reverse=True):  # From the end, so that positions hold.
            position, old = self._document.line_of(box)
            if self._lines[box] != old:
                edits.append(LineEdit(position, old, self._lines[box]))
        end = len(self._labels.lines) - sum(edit.new is None for edit in edits)
        edits += [LineEdit(end + offset, None, line) for offset, line in enumerate(self._new_lines)]
        empty_on_purpose = not self._document.exists and (self._checks or self._rejects_the_last())
        exists = True if empty_on_purpose else None
        added = (*self._added, *self._orphaned_detections())
        return Change(
            self.review.image, tuple(edits), added, tuple(self._removed), exists, self._labels.units
        )

    def _rejects_the_last(self) -> bool:
        """One rejection may answer several findings, so this asks the review as it will be."""
        if not self._rejects:
            return False
        document = replace(self._document, decisions=(*self._document.decisions, *self._added))
        after = replace(self.review, document=document)
        return not ((after.undecided | after.flagged) & ~self._found.weak).any()

    def _orphaned_detections(self) -> Iterable[Decision]:
        """Deleting a box answers its detection too, which would otherwise come straight back as an extra."""
        deleted = [box for box, line in self._lines.items() if line is None]
        for detection in self._found.box_match[deleted].tolist():
            if detection != NONE:
                row = self._found.detections[detection]
                yield Decision(Kind.EXTRA.key, Verdict.REJECT, _box(row), int(row[0]))

    def _add_proposal(self, row: Floats, confidence: float) -> bool:
        """False where the object has a box, perhaps from this very change."""
        corners = to_corners(row[1:5])
        overlap = iou(self._taken, corners).max(initial=0)
        if (overlap > 0 and overlap >= self._match_iou) or not self._is_visible(row[1:5]):
            return False
        row[:] = self._append(row, confidence)
        self._taken = np.vstack([self._taken, corners])
        return True

    def _is_visible(self, geometry: Floats) -> bool:
        return bool(area(clip(to_corners(geometry), self._document.size)) > 0)

    def _append(self, row: Floats, score: float) -> Floats:
        self._new_lines.append(self._labels.new_line(row, self._document.size, score))
        written = self._row_of(self._new_lines[-1])
        self._added.append(Decision(EDITED_BOX, Verdict.EDIT, _box(written), int(written[0])))
        return written

    def _rewrite(self, box: int, class_id: int | None = None, geometry: Floats | None = None) -> Floats:
        line = self._lines.get(box) or self._document.line_of(box)[1]
        line = self._labels.changed_line(line, self._document.size, class_id=class_id, box=geometry)
        self._lines[box] = line
        return self._row_of(line)

    def _edited(self, box: int, row: Floats) -> None:
        before = _box(self._found.boxes[box])
        self._removed += [d for d in self._document.decisions if d.subject == EDITED_BOX and d.box == before]
        self._added.append(Decision(EDITED_BOX, Verdict.EDIT, _box(row), int(row[0])))
        self._answer_for(box, self._lines[box] != self._document.line_of(box)[1])

    def _answer_for(self, box: int, was_wrong: bool) -> None:
        about = (self._found.box == box) | (self._found.twin == box)
        about &= self.review.undecided | self.review.flagged
        self.answers |= dict.fromkeys(np.flatnonzero(about).tolist(), was_wrong)

    def _decide(
        self,
        finding: int,
        verdict: Verdict,
        *,
        class_id: int | None = None,
        note: str = "",
        moved_to: Box | None = None,
    ) -> None:
        row, subject = self._found.rows[finding], self.review.kind_of(finding).key
        class_id = int(row[0]) if class_id is None else class_id
        self._added.append(Decision(subject, verdict, _box(row), class_id, note, moved_to))

    def _row_of(self, line: str) -> Floats:
        row = self._labels.row_of(line, self._document.size)
        assert row is not None, f"a line that was written as a box doesn't read as one: {line!r}"
        return row


def _box(row: Floats) -> Box:
    xc, yc, width, height = (round(value, 2) for value in row[1:5].tolist())
    return xc, yc, width, height

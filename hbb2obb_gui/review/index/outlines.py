"""The index keeps only bounds. This finds the outlines that belong to them."""

import math
from functools import cached_property

import numpy as np

from hbb2obb_gui.core.boxes import NO_BOXES, Box, Boxes, same_place, same_shape
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.findings.disputes import Dispute
from hbb2obb_gui.findings.fits import BoxConversion, Descent, descents
from hbb2obb_gui.review.index.entries import BOX
from hbb2obb_gui.review.index.table import Rows
from hbb2obb_gui.review.records import conversions_of, disputes_of
from hbb2obb_gui.review.session import Session


class Outlined:
    """One image's boxes and detections, as they were when it was made. For any thread."""

    def __init__(self, session: Session, image: str) -> None:
        self._session, self._document = session, session.documents.get(image)
        self.image, self.boxes = image, self._document.boxes
        self._detections: Boxes | None = None

    def subject(self, row: Rows) -> Box:
        """The box or detection that a FINDING or BOX row is about, with its outline."""
        if (dispute := self._dispute(row)) and not dispute.has_label:
            return dispute.first_box
        is_extra = row.dtype != BOX and row["kind"] == Kind.EXTRA
        return self._detection(row) if is_extra else _among(self.boxes, row["box"])

    def drawn(self, row: Rows) -> tuple[Box, Box | None]:
        """The subject, and what to draw beside it: its detection, a fit's upright box or another version."""
        subject = self.subject(row)
        if fit := self._fit(row):
            return subject, fit.upright
        if dispute := self._dispute(row):
            return subject, next(
                (each.box for each in dispute.versions if each.box and not same_shape(each.box, subject)),
                None,
            )
        if row.dtype == BOX or row["kind"] == Kind.UNLIKE or row["proposed_class"] == NONE:
            return subject, None
        if row["kind"] == Kind.EXTRA:
            return subject.as_new(self._document.labels.form), None
        return subject, self._detection(row).beside(subject)

    def remark(self, row: Rows) -> str:
        """What the segmenter said of a fit, or a dispute's versions."""
        if dispute := self._dispute(row):
            return "; ".join(dispute.told(self._session.dataset.names.label))
        return fit.reason if (fit := self._fit(row)) else ""

    def _dispute(self, row: Rows) -> Dispute | None:
        disputes = disputes_of(self._document) if row.dtype != BOX and row["kind"] == Kind.DISPUTED else []
        return min(
            disputes,
            key=lambda each: (
                np.abs(each.place - row["box"]).sum().round(1),
                each.labelled != row["class_id"],
            ),
            default=None,
        )

    def _fit(self, row: Rows) -> BoxConversion | None:
        if row.dtype == BOX or row["kind"] != Kind.FIT:
            return None
        boxes = np.flatnonzero(same_place(self.boxes.bounds, row["box"])).tolist()
        return next((self._descents[box].conversion for box in boxes if box in self._descents), None)

    @cached_property
    def _descents(self) -> dict[int, Descent]:
        return descents(self.boxes, conversions_of(self._document, self._session.store) or ())

    def _detection(self, row: Rows) -> Box:
        if row["outlined"] and self._detections is None:
            found = self._session.detected(self.image, quick=True)
            self._detections = (found and found.boxes) or NO_BOXES
        return _among(self._detections or NO_BOXES, row["proposed_box"])


def _among(boxes: Boxes, bounds: Rows) -> Box:
    same = () if boxes.outlines is None else boxes.outlines[same_place(boxes.bounds, bounds)]
    return Box(NONE, np.asarray(bounds, np.float64), math.nan, next(iter(same), None))

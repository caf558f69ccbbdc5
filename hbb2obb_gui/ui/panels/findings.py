"""The current finding up close, why it is there, and the list of the image's findings."""

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.ranking.reasons import chance
from hbb2obb_gui.review.image_review import open_flags
from hbb2obb_gui.reviewer import wording
from hbb2obb_gui.store.changes import IMAGE, LEFT_OUT
from hbb2obb_gui.ui.canvas.display import ImageDisplay
from hbb2obb_gui.ui.canvas.loupe import Loupe
from hbb2obb_gui.ui.panels.alike import Alike
from hbb2obb_gui.ui.panels.rows import RowList
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.review.hints import standing
from hbb2obb_gui.ui.style.kind_style import paint_swatch
from hbb2obb_gui.ui.style.theme import colours
from hbb2obb_gui.ui.widgets import ElidedLabel, column, plain_label, plain_tooltip


class FindingRows(RowList):
    def __init__(self, controller: Controller) -> None:
        super().__init__("Findings")
        self._controller = controller

    def row_text(self, row: int) -> str:
        _, text, state = self._describe(row)
        return f"{text}, {state}"

    def paint_row(self, painter: QPainter, area: QRect, row: int) -> None:
        cursor, theme = self._controller.reviewer.cursor, colours()
        if row >= len(cursor.shown):  # The cursor has moved on, and the row count is about to follow.
            return
        finding, text, state = self._describe(row)
        paint_swatch(painter, QRectF(area.x(), area.center().y() - 6, 22, 14), cursor.review.kind_of(finding))
        colour = theme.text if cursor.review.undecided[finding] else theme.muted
        self.paint_texts(painter, area.adjusted(30, 0, 0, 0), text, state, colour, theme.muted)

    def _describe(self, row: int) -> tuple[int, str, str]:
        cursor = self._controller.reviewer.cursor
        finding, names = int(cursor.shown[row]), self._controller.reviewer.class_name
        state = wording.state(cursor.review, finding) or chance(cursor.ranks.estimates[finding])
        return finding, wording.caption(cursor.review, finding, names), state


class FindingsPanel(QWidget):
    def __init__(self, controller: Controller, display: ImageDisplay) -> None:
        super().__init__()
        self._controller = controller
        self.loupe, self.alike = Loupe(display), Alike(controller)
        self.title = ElidedLabel("heading")
        self.reason = plain_label(role="muted", wrap=True)
        self.reason.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.reason.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 2)
        self.rows = FindingRows(controller)
        self.rows.setMinimumHeight(54)
        layout = column(self.loupe, self.alike, self.title, self.reason, self.rows, spacing=4)
        layout.setStretchFactor(self.loupe, 5)
        layout.setStretchFactor(self.rows, 4)
        self.setLayout(layout)
        self.rows.chosen.connect(self._go_to)
        controller.changed.connect(self._show)

    def _show(self) -> None:
        cursor = self._controller.reviewer.cursor
        shown = cursor.shown.tolist()
        self.rows.show_rows(len(shown), -1 if cursor.current is None else shown.index(cursor.current))
        title, reason = self._texts()
        self.title.show_text(title)
        self.reason.setText(reason)
        self.reason.setToolTip(plain_tooltip(reason))
        self.loupe.message = standing(self._controller.reviewer)
        self.loupe.update()

    def _texts(self) -> tuple[str, str]:
        controller, cursor = self._controller, self._controller.reviewer.cursor
        review, names, finding = cursor.review, controller.reviewer.class_name, cursor.current
        if cursor.proposal and not cursor.proposal.shapes:
            return cursor.proposal.title, ""
        if finding is not None:
            evidence = cursor.ranks.evidence[finding]
            reason = controller.index.ranker.reason(
                evidence, names, "".join(each.reason for each in cursor.conversions)
            )
            decision = review.decisions[finding]
            if cursor.dispute:
                reason = "; ".join(cursor.dispute.told(names))
            if review.is_edited(finding):
                reason = wording.about_box(review, cursor.shape_of(finding), names)[1]
            if decision:
                said = review.decisions_on(review.comparison.subjects.bounds[finding])
                reason = f"{wording.who_and_when(said or [decision])} · {reason}"
            else:
                claim = controller.index.ranker.claim(evidence, cursor.ranks.estimates[finding], names)
                reason = f"{claim} · {reason}"
            return wording.caption(review, finding, names), reason
        if len(cursor.selection) > 1:
            return f"{len(cursor.selection):,} boxes selected", ""
        if cursor.selection:
            title, line = wording.about_box(review, cursor.selection[0], names)
            said = review.decisions_on(review.comparison.boxes.bounds[cursor.selection[0]])
            return title, " · ".join(filter(None, (wording.who_and_when(said), line)))
        if mark := review.document.mark(LEFT_OUT):
            return wording.contents(review), f"Left out{mark.signature}"
        mark = review.document.mark(IMAGE) if review.document.checked else None
        flags = wording.who_and_when(open_flags(review.document.decisions))
        return wording.contents(review), flags or (f"Checked{mark.signature}" if mark else "")

    def _go_to(self, row: int) -> None:
        reviewer = self._controller.reviewer
        self._controller.show(reviewer.go_to(int(reviewer.cursor.shown[row])))

"""The verdict, the charts and the figures of one comparison."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from hbb2obb_gui.findings.overlap.measures import Overlap, number_text
from hbb2obb_gui.tasks.report.overlap import OVER_THE_EDGE, draw_boxes, draw_scores
from hbb2obb_gui.ui.chart_view import ChartView
from hbb2obb_gui.ui.widgets import column, plain_label, row


class Results(QWidget):
    """Nothing here changes its size with its text, so the panel holds still during a drag."""

    def __init__(self) -> None:
        super().__init__()
        self.result, self.subject = _steady_label("heading"), _steady_label("muted", lines=2)
        self.verdict = _steady_label(lines=2)
        self.drawing = _steady_chart("The two boxes", lines=12)
        self.bars = _steady_chart("IoU, GIoU and Dice", lines=4.8)
        self._edge_note = plain_label(OVER_THE_EDGE, "muted", wrap=True)
        self._names, self._values = plain_label(role="muted"), plain_label()  # A line for each figure.
        self._values.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._values.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        table = row(self._names, self._values)
        table.setStretch(1, 1)
        words = self.result, self.subject, self.verdict
        self.setLayout(column(*words, self.drawing, self.bars, table, self._edge_note, spacing=4))

    def show_comparison(self, comparison: Overlap) -> None:
        pair = comparison.pair
        confidence = "" if pair.confidence is None else f"confidence {number_text(pair.confidence)}"
        self.result.setText(comparison.result)
        self.subject.setText(", ".join(filter(None, (pair.class_name, confidence))))
        self.subject.setVisible(bool(self.subject.text()))
        self.verdict.setText(comparison.verdict)
        self.drawing.show_chart(lambda drawing: draw_boxes(drawing, comparison))
        self.bars.show_chart(lambda drawing: draw_scores(drawing, comparison))
        self.bars.setAccessibleDescription(", ".join(f"{s.label} {s.text}" for s in comparison.scores()))
        figures = comparison.measures()
        self._names.setText("\n".join(figure.label for figure in figures))
        self._values.setText("\n".join(figure.text for figure in figures))
        self._edge_note.setVisible(comparison.leaves_image)


def _steady_label(role: str = "", lines: int = 1) -> QLabel:
    label = plain_label(role=role, wrap=lines > 1)
    label.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    label.setFixedHeight(lines * label.fontMetrics().lineSpacing() + 1)
    return label


def _steady_chart(name: str, lines: float) -> ChartView:
    chart = ChartView(name)
    chart.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    chart.viewport().setAutoFillBackground(False)
    chart.setFixedHeight(round(lines * chart.fontMetrics().height()))
    return chart

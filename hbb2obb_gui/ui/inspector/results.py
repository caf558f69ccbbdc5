"""The verdict, the charts and the figures of one comparison."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from hbb2obb_gui.findings.overlap.measures import Overlap, number_text
from hbb2obb_gui.tasks.report.overlap import OVER_THE_EDGE, draw_boxes, draw_scores
from hbb2obb_gui.ui.chart_view import ChartView
from hbb2obb_gui.ui.widgets import column, plain_label


class Results(QWidget):
    """Nothing here changes its size with its text, so the panel holds still during a drag."""

    def __init__(self) -> None:
        super().__init__()
        self.result, self.subject = _steady_label("heading"), _steady_label("muted", lines=2)
        self.verdict = _steady_label(lines=2)
        self.drawing = _steady_chart("The two boxes", lines=12)
        self.bars = _steady_chart("IoU, GIoU and Dice", lines=4.8)
        self._edge_note = plain_label(OVER_THE_EDGE, "muted", wrap=True)
        self._rows: list[tuple[QLabel, QLabel]] = []
        self._table = QGridLayout()
        self._table.setVerticalSpacing(2)
        self._table.setColumnStretch(0, 5)
        self._table.setColumnStretch(1, 3)
        words = self.result, self.subject, self.verdict
        self.setLayout(column(*words, self.drawing, self.bars, self._table, self._edge_note, spacing=4))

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
        for index, figure in enumerate(comparison.measures()):
            if index == len(self._rows):
                self._add_row()
            name, value = self._rows[index]
            name.setText(figure.label)
            value.setText(figure.text)
        self._edge_note.setVisible(comparison.leaves_image)

    def _add_row(self) -> None:
        name, value = _steady_label("muted"), _steady_label()
        value.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._table.addWidget(name, len(self._rows), 0)
        self._table.addWidget(value, len(self._rows), 1)
        self._rows.append((name, value))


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

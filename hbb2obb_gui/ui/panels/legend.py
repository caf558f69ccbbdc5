"""The legend, which counts each kind and filters by it, and the two thresholds."""

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QGridLayout, QSlider, QWidget

from hbb2obb_gui.core.words import naming
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.review.wording import MEANINGS, kind_title
from hbb2obb_gui.ui.panels.rows import LEFT, RIGHT
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.style.kind_style import paint_swatch
from hbb2obb_gui.ui.style.theme import colours
from hbb2obb_gui.ui.widgets import named, plain_label, plain_tooltip

SETTLE_MS = 300
_CHECKS = (Kind.EMPTY, Kind.OUTSIDE, Kind.UNKNOWN_CLASS)
_ENTRIES = (
    *(
        (kind,)
        for kind in (Kind.EXTRA, Kind.MISSED, Kind.MATCHED, Kind.CONFLICT, Kind.MISPLACED, Kind.DUPLICATE)
    ),
    _CHECKS,
    *((kind,) for kind in (Kind.UNCHECKED, Kind.UNLIKE, Kind.FIT, Kind.DISPUTED)),
)


class LegendEntry(QAbstractButton):
    def __init__(self, kinds: tuple[Kind, ...]) -> None:
        super().__init__(checkable=True, checked=True)
        self.kinds, self.count = kinds, -1
        self._title = "Faulty" if kinds is _CHECKS else kinds[0].title
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName(f"Show {self._title.lower()} boxes")
        self._other: str | None = None

    def explain(self, other: str) -> None:
        if other != self._other:
            self._other, meaning = other, ". ".join(MEANINGS[kind] for kind in self.kinds)
            self._title = self._title if self.kinds is _CHECKS else kind_title(self.kinds[0], other)
            self.setToolTip(plain_tooltip(f"{naming(other, meaning)}. Click to hide or show."))

    def show_count(self, count: int) -> None:
        if count != self.count:
            self.count = count
            self.setText(f"{self._title} {count:,}")

    def sizeHint(self) -> QSize:
        return QSize(
            self.fontMetrics().horizontalAdvance("Unchecked 000") + 30, self.fontMetrics().height() + 5
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, area = colours(), self.rect()
        with QPainter(self) as painter:
            if self.hasFocus():
                painter.fillRect(area, QColor(theme.selection))
            painter.setOpacity(1 if self.isChecked() else 0.35)
            paint_swatch(painter, QRectF(0, area.center().y() - 6, 22, 14), self.kinds[0])
            painter.setPen(QColor(theme.text if self.count else theme.muted))
            painter.drawText(area.adjusted(28, 0, 0, 0), LEFT, self._title)
            painter.drawText(area, RIGHT, f"{self.count:,}")


class Legend(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.entries = {kinds[0]: LegendEntry(kinds) for kinds in _ENTRIES}
        grid = _grid(self, across=14, down=0)
        for position, entry in enumerate(self.entries.values()):
            if position < 2:  # These two have a line each, for their plain words.
                grid.addWidget(entry, position, 0, 1, 2)
            else:
                grid.addWidget(entry, *divmod(position + 2, 2))
            entry.toggled.connect(self._filter)
        for kind in (Kind.UNLIKE, Kind.FIT, Kind.DISPUTED):
            self.entries[kind].hide()
        self.setAccessibleName("Legend")
        controller.changed.connect(self._count)

    def _count(self) -> None:
        found = self._controller.cursor.review.comparison
        plain = found.box_kind[(found.box_kind >= Kind.MATCHED) & ~found.box_ignored]
        kinds = np.where(self._controller.cursor.view.ranks.muted, Kind.UNCHECKED, found.kind)
        kinds = np.delete(
            kinds, [*np.flatnonzero(found.weak).tolist(), *self._controller.cursor.review.unlisted]
        )
        counts = np.bincount(np.concatenate([kinds, plain]), minlength=len(Kind)).tolist()
        self.entries[Kind.UNLIKE].setVisible(bool(self._controller.session.looks.key))
        self.entries[Kind.FIT].setVisible(bool(found.fits))
        self.entries[Kind.DISPUTED].setVisible(bool(found.disputes))
        for entry in self.entries.values():
            entry.explain(found.other)
            entry.show_count(sum(counts[kind] for kind in entry.kinds))

    def _filter(self) -> None:
        hidden = (kind for entry in self.entries.values() if not entry.isChecked() for kind in entry.kinds)
        self._controller.run(self._controller.cursor.set_filters, hidden_kinds=frozenset(hidden))


class Thresholds(QWidget):
    """The image on screen is recoloured at once, and the others when the slider comes to rest."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._settled = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._settled.timeout.connect(controller.indexing.start_over)
        settings, grid = controller.session.settings, _grid(self, across=8, down=3)
        self._values = plain_label(), plain_label()
        lowest = round(100 * settings.detector.conf)
        self.confidence = _slider("Confidence threshold", lowest, settings.conf)
        self.match_iou = _slider("Match IoU threshold", 0, settings.merge_iou)
        for line, (title, slider) in enumerate(
            (("Confidence", self.confidence), ("Match IoU", self.match_iou))
        ):
            for place, widget in enumerate((plain_label(title, "muted"), slider, self._values[line])):
                grid.addWidget(widget, line, place)
        self.confidence.valueChanged.connect(lambda value: self._set(value / 100, None))
        self.match_iou.valueChanged.connect(lambda value: self._set(None, value / 100))
        self._show_values()

    def _set(self, conf: float | None, merge_iou: float | None) -> None:
        before = self._controller.session.settings
        conf, merge_iou = (
            before.conf if conf is None else conf,
            before.merge_iou if merge_iou is None else merge_iou,
        )
        self._controller.session.set_thresholds(conf, merge_iou)
        self._controller.run(self._controller.cursor.rules_changed)
        self._show_values()
        self._settled.start()

    def _show_values(self) -> None:
        settings = self._controller.session.settings
        for label, value in zip(self._values, (settings.conf, settings.merge_iou), strict=True):
            label.setText(f"{value:.2f}")


def _slider(name: str, lowest: int, value: float) -> QSlider:
    slider = named(QSlider(Qt.Orientation.Horizontal), name)
    slider.setRange(lowest, 100)
    slider.setPageStep(5)
    slider.setValue(round(100 * value))
    slider.setFocusPolicy(Qt.FocusPolicy.StrongFocus)  # After a click, the arrows are for the slider.
    return slider


def _grid(parent: QWidget, across: int, down: int) -> QGridLayout:
    grid = QGridLayout(parent)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setHorizontalSpacing(across)
    grid.setVerticalSpacing(down)
    return grid

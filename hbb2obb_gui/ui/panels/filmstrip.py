"""Under the canvas: the crops of the cursor's strip, over a line with all the frames of it or of the clip."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPoint, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.boxes import NO_BOXES, Box, Boxes
from hbb2obb_gui.core.clips import Clip
from hbb2obb_gui.core.geometry import Indices, Mask, Size
from hbb2obb_gui.core.messages import Option, advice
from hbb2obb_gui.findings.crops import Window, window_around
from hbb2obb_gui.findings.kinds import DETECTION, MATCHED, Kind
from hbb2obb_gui.review.cursor.along import around
from hbb2obb_gui.review.cursor.examining import examined
from hbb2obb_gui.review.cursor.strip import Purpose, Shot, Strip
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.panels.hint_line import cap_size, paint_key
from hbb2obb_gui.ui.panels.rows import LEFT
from hbb2obb_gui.ui.remedies import for_window
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.style import colours, solid_pen

if TYPE_CHECKING:
    from hbb2obb_gui.ui.gallery.loader import CropLoader

_MARGIN, _GAP, _LINE = 8, 4, 6
_SIDES = 44, 96  # Of a crop: the least and the most.
_THIN_UNDER = 72  # A smaller crop gets lines of half the width, which would otherwise hide its object.
_SHARE_OF_WINDOW = 0.09  # Of its height, for a crop.
_MOUSE = "Click a crop to take its frame out or in. Shift+click cuts there. Drag along the line to look."
_OTHERWISE = advice(
    "The images are taken for the frames of a video.",
    "If not, set {} in File → Dataset options.",
    Option("frames"),
)


@dataclass(eq=False)
class _Crops:
    """Shots as the gallery's loader takes them."""

    shots: Sequence[Shot] = ()
    untargeted: Kind = DETECTION  # How a box is drawn that no key acts on yet.

    def image(self, place: int) -> str:
        return self.shots[place].image

    def kind(self, place: int) -> Kind:
        target = self.shots[place].target or self.shots[place].replaces
        return self.untargeted if not target else MATCHED if target.is_box else Kind.named(target.kind)

    def drawn(self, place: int) -> tuple[Box, Box | None, Boxes]:
        _, box, target, replaces = self.shots[place]
        if replaces:
            return replaces.drawn[0], box, NO_BOXES
        return box, target.drawn[1] if target and not target.is_box else None, NO_BOXES

    def window(self, place: int, size: Size) -> Window:
        return window_around([each.bounds for each in self.drawn(place)[:2] if each], size)


class Filmstrip(QWidget):
    """It keeps its room in every frame, with a strip or without, so that the canvas stays still.

    For a finding that is in no series, it shows the object in the frames around, for comparison.
    """

    menu_wanted = Signal(QPoint)

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller, self._cursor = controller, controller.cursor
        self._strip: Strip | None = None
        self._crops = _Crops()
        self._around_for: object = None
        self._examined: tuple[object, object] = None, None  # The shots and the frames out that the job has.
        self._has_been_drawn = False
        self.shown: list[int] = []  # The places whose crops it shows.
        self._numbers_of = lru_cache(1)(self._numbers)
        self._job = QtJob(self)
        self._job.failed.connect(controller.say)
        self.setAccessibleName("Filmstrip")
        self.hide()
        controller.opened.connect(self._take_room)
        controller.changed.connect(self._show)
        controller.indexed.connect(self._show)

    @property
    def is_seen(self) -> bool:
        """Whether the cursor's strip, if there is one, has been drawn and counted."""
        strip = self._cursor.strip
        return not strip or (strip is self._strip and strip.accepted is not None and self._has_been_drawn)

    def text(self) -> str:
        """Where the frame is in its clip, and what the strip holds."""
        place, strip = self._cursor.place, self._strip
        where = f"Frame {place.frame + 1:,} of {len(place.clip):,}" if place else ""
        if not strip:
            return f"{where} · its object in the frames around" if self.shown else where
        filled = sum(not each.target and self._is_in(each) for each in strip.shots)
        counts = {
            f"showing {len(self.shown)} of {len(strip.shots):,}": 0 < len(self.shown) < len(strip.shots),
            f"{filled:,} filled in": filled and strip.purpose is Purpose.SERIES,
            f"{len(strip.shots) - len(strip.kept):,} out": len(strip.kept) < len(strip.shots),
        }
        return " · ".join([where, *(text for text, applies in counts.items() if applies)])

    def step(self, direction: int) -> None:
        """To the next or previous of the crops."""
        if not (strip := self._cursor.strip):
            return self._controller.say("That steps through a filmstrip, and there is none here")
        here = strip.places[strip.image]
        beyond = [each for each in strip.sample(self._room)[::direction] if (each - here) * direction > 0]
        if beyond:
            self._controller.run(self._cursor.show_frame, strip.shots[beyond[0]].image)

    def cell(self, number: int) -> QRect:
        side = self._side
        return QRect(_MARGIN + number * (side + _GAP), self.fontMetrics().height() + 2 * _GAP + 2, side, side)

    def fit_to_window(self) -> None:
        self.setFixedHeight(self.cell(0).bottom() + _LINE + 2 * _GAP)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, strip, cursor = event.position().toPoint(), self._strip, self._cursor
        if self._controller.is_mid_edit() or not cursor.place:
            return
        cursor.stay()
        if point.y() > self.cell(0).bottom():
            return self.mouseMoveEvent(event)
        under = [place for number, place in enumerate(self.shown) if self.cell(number).contains(point)]
        if not (strip and under):
            return
        self._controller.run(cursor.show_frame, strip.shots[under[0]].image)
        if event.button() == Qt.MouseButton.LeftButton:
            cuts = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self._controller.dispatcher.run("cut" if cuts else "take_out")
        elif event.button() == Qt.MouseButton.RightButton:
            self.menu_wanted.emit(event.globalPosition().toPoint())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        strip, cursor, line = self._strip, self._cursor, self._line
        if (
            cursor.place
            and event.position().y() > self.cell(0).bottom()
            and not self._controller.is_mid_edit()
        ):
            images = list(strip.places) if strip else cursor.place.clip.images
            at = int(
                np.clip((event.position().x() - line.left()) / line.width() * len(images), 0, len(images) - 1)
            )
            self._controller.run(cursor.show_frame, images[at])

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._controller.run(self._cursor.stop_playing)

    def paintEvent(self, event: QPaintEvent) -> None:
        strip, place, theme, text = self._strip, self._cursor.place, colours(), self.text()
        top = QRect(_MARGIN + 2, _GAP, self.width() - 2 * _MARGIN - 2, self.fontMetrics().height())
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.text if strip else theme.muted))
            painter.drawText(top, LEFT, text)
            if strip:
                self._paint_keys(painter, top.adjusted(self.fontMetrics().horizontalAdvance(text), 0, 0, 0))
                is_in = np.array(list(map(self._is_in, strip.shots)))
                self._paint_line(painter, is_in, strip.places[strip.image])
            elif place and self._controller.index.is_listed:
                playing = self._controller.dispatcher.keymap.shown("next_image")
                text = f"Hold {playing} to play. {for_window(_OTHERWISE)}"
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                area = QRect(top.left(), self.cell(0).top(), top.width(), self._side)
                painter.drawText(area, flags, "" if self.shown else text)
                undecided = self._controller.index.summaries["undecided"][self._numbers_of(place.clip)]
                self._paint_line(painter, undecided > 0, place.frame)
            self._paint_crops(painter)

    @cached_property
    def _loader(self) -> "CropLoader":
        from hbb2obb_gui.ui.gallery.loader import CropLoader

        loader = CropLoader(self, self._controller.review.dataset)
        loader.arrived.connect(lambda places: self.update())
        loader.start()
        return loader

    @property
    def _side(self) -> int:
        return int(np.clip(_SHARE_OF_WINDOW * self.window().height(), *_SIDES))

    @property
    def _room(self) -> int:
        return max(3, (self.width() - 2 * _MARGIN + _GAP) // (self._side + _GAP))

    @property
    def _line(self) -> QRect:
        width = (
            self.cell(len(self.shown) - 1).right() + 1
            if self._strip and self.shown
            else self.width() - _MARGIN
        )
        return QRect(_MARGIN, self.cell(0).bottom() + _GAP + 2, width - _MARGIN, _LINE)

    def _numbers(self, clip: Clip) -> Indices:
        return np.array([self._controller.index.numbers.get(each, 0) for each in clip.images])

    def _is_in(self, shot: Shot) -> bool:
        """A gap is filled only between frames that are in."""
        if not (strip := self._strip) or shot.image in strip.out:
            return not strip
        return bool(shot.target or strip.accepted is None or shot.image in strip.accepted)

    def _take_room(self) -> None:
        """The canvas changes its size only together with its picture."""
        controller, is_wanted = self._controller, self._cursor.place is not None
        if self.isHidden() == is_wanted and controller.picture is not None and not controller.is_mid_edit():
            self.fit_to_window()
            self.setVisible(is_wanted)
            if layout := (parent := self.parentWidget()) and parent.layout():
                layout.activate()

    def _show(self) -> None:
        review, strip = self._controller.review, self._cursor.strip
        self._take_room()
        self._strip, self.shown = strip, []
        if strip and strip.shots is not self._crops.shots:
            self._replace_crops(_Crops(strip.shots), None)
        if not strip:
            self._job.stop()
            view = self._cursor.view
            subject = view.compared.comparison, view.current, self._room
            if subject != self._around_for:
                self._replace_crops(_Crops(around(self._cursor, (self._room - 1) // 2), MATCHED), subject)
            self.shown = list(range(len(self._crops.shots)))
        elif strip.accepted is None and not (self._job.is_running and self._is_examining(strip)):
            self._examined = strip.shots, strip.out
            self._job.start(lambda progress: examined(review, strip, progress), self._take)
        if strip and strip.oddness is not None:
            self.shown, here = strip.sample(self._room), strip.places[strip.image]
            self.shown[int(np.abs(np.subtract(self.shown, here)).argmin())] = here
        if self.shown:
            scale = 2 if self._side < _THIN_UNDER else 1
            self._loader.want(self._crops, self.shown, scale * self._side, self.devicePixelRatioF() / scale)
        self.setAccessibleDescription(self.text())
        self.setToolTip(_MOUSE if strip else for_window(_OTHERWISE))
        self.update()

    def _replace_crops(self, crops: _Crops, around_for: object) -> None:
        if self._crops.shots:
            self._loader.forget()
        self._crops, self._around_for, self._has_been_drawn = crops, around_for, False

    def _is_examining(self, strip: Strip) -> bool:
        return self._examined[0] is strip.shots and self._examined[1] == strip.out

    def _take(self, result: Strip) -> None:
        if (strip := self._cursor.strip) and self._is_examining(strip):
            self._controller.run(self._cursor.take_examined, result)

    def _paint_keys(self, painter: QPainter, room: QRect) -> None:
        """As many as fit, the least needed last."""
        key, metrics = self._controller.dispatcher.keymap.shown, self.fontMetrics()
        offers = [([key("take_out")], "out or in"), ([key("cut")], "cut")]
        if self._strip and self._strip.purpose is not Purpose.PREVIEW:
            offers.append(
                ([key("accept_alone").rpartition("+")[0] or key("accept_alone")], "this frame alone")
            )
        offers.append(([key("previous_crop"), key("next_crop")], "step"))
        widths = [
            sum(cap_size(metrics, each)[0] + _GAP for each in keys)
            + metrics.horizontalAdvance(text)
            + 3 * _GAP
            for keys, text in offers
        ]
        while widths and sum(widths) > room.width():
            widths.pop()
        x = float(room.right() - sum(widths))
        for keys, text in offers[: len(widths)]:
            x += 3 * _GAP
            for each in keys:
                x = paint_key(painter, x, room.center().y() + 1, each) + _GAP - 0.5
            painter.setPen(QColor(colours().muted))
            painter.drawText(QRectF(x, room.top(), room.width(), room.height()), LEFT, text)
            x += metrics.horizontalAdvance(text)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def _paint_crops(self, painter: QPainter) -> None:
        strip = self._strip
        theme, crops = colours(), [self._loader.get(place) for place in self.shown]
        font, clip = painter.font(), self._cursor.review.comparer.sequences
        font.setPixelSize(11)
        painter.setFont(font)
        for number, (place, crop) in enumerate(zip(self.shown, crops, strict=True)):
            cell, shot = self.cell(number), self._crops.shots[place]
            painter.fillRect(cell, QColor(theme.raised))
            if crop is not None:
                painter.drawImage(cell, crop)
            mark = "yours" if strip and strip.is_keyframe(shot) else ""
            if strip and strip.purpose is Purpose.SERIES and not shot.target:
                mark = "filled"
            if not self._is_in(shot):
                veil, mark = QColor(theme.window), "out"
                veil.setAlpha(190)
                painter.fillRect(cell, veil)
            if crop is not None and crop.isNull():
                mark = "unreadable"
            frame = clip.place(shot.image)
            _badge(painter, cell, f"{frame.frame + 1}" if frame else "", at_top=False)
            _badge(painter, cell, mark, at_top=True)
            if shot.image == self._cursor.image:
                painter.setPen(solid_pen(QColor(theme.accent), 3))
                painter.drawRect(QRectF(cell).adjusted(-0.5, -0.5, 0.5, 0.5))
        if strip and crops and all(each is not None for each in crops) and not self._has_been_drawn:
            self._has_been_drawn = True
            self._cursor.rest()

    def _paint_line(self, painter: QPainter, marked: Mask, current: int) -> None:
        line, theme = self._line, colours()
        painter.fillRect(line, QColor(theme.line))
        starts = np.arange(line.width()) * len(marked) // line.width()
        edges = np.flatnonzero(np.diff(np.logical_or.reduceat(marked, starts), prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            painter.fillRect(
                line.left() + start, line.top() + 1, end - start, _LINE - 2, QColor(theme.accent)
            )
        middle = line.left() + int((current + 0.5) / len(marked) * line.width())
        painter.fillRect(middle - 1, line.top() - 2, 3, _LINE + 4, QColor(theme.text))


def _badge(painter: QPainter, cell: QRect, text: str, *, at_top: bool) -> None:
    if text:
        metrics = painter.fontMetrics()
        area = QRect(cell.left(), cell.top(), metrics.horizontalAdvance(text) + 6, metrics.height())
        if not at_top:
            area.moveBottomRight(cell.bottomRight())
        painter.fillRect(area, QColor(16, 18, 22, 200))
        painter.setPen(QColor("white"))
        painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)

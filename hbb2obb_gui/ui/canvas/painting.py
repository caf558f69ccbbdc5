"""Paint boxes in batches, in device pixels."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLine, QPointF, QRect, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QImage, QPainter, QPen

from hbb2obb_gui.core.boxes import NO_BOXES, NO_TRACK, Box, Boxes, Form
from hbb2obb_gui.core.geometry import Floats, Indices, Mask, Size, area, intersection, overlapping_pairs
from hbb2obb_gui.findings.kinds import DETECTION, MATCHED, Accept, Kind, are_findings
from hbb2obb_gui.review.cursor.view import Proposal, Shapes
from hbb2obb_gui.ui.canvas.drag import KNOB_DISTANCE, knob_of
from hbb2obb_gui.ui.canvas.picture import Viewport
from hbb2obb_gui.ui.canvas.strokes import Strokes, device_corners
from hbb2obb_gui.ui.style import HALO, colour_of, pen_for, solid_pen

CROWD = 300  # More boxes than this get hairlines: easier to see through, and far quicker to paint.
THIN_UNDER = 14  # Logical pixels. A thick line would hide the object in so small a box.
WHITE = QColor("white")
PROPOSED = QColor("#00e5ff")
_VERSIONS = PROPOSED, QColor("#8cff66"), WHITE, QColor("#ffe14d")
_SHADOW = QColor("black")
_HATCHING = QColor(255, 255, 255, 170)
_HANDLES = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])
_HASH_WEIGHTS = np.array([2**49, 2**35, 2**21, 2**7])  # Hash a box's four corners into one number.
_NOTHING = np.empty(0, dtype=np.intp)
_CODES = 32  # More than any kind's code.
MOST_TAGS = 80
SHARE_OF_IMAGE = 0.03  # How much of the image all the class tags may cover.
SHARE_OF_A_BOX = 0.08  # How much of a box another box's tag may cover.


class Scene(NamedTuple):
    """All that the canvas and the loupe draw over the image."""

    shapes: Shapes = Shapes(_NOTHING, NO_BOXES, _NOTHING, np.empty(0, bool))
    selection: tuple[int, ...] = ()
    current: int | None = None  # The shape of the current finding.
    kind: int = MATCHED
    counterpart: Box | None = None
    focus: Floats | None = None
    caption: str = ""
    class_name: Callable[[int], str] = str
    class_colour: Callable[[int], str] = lambda class_id: "white"
    has_one_class: bool = False  # A track's id then says all, and a short tag hides less.
    by_class: bool = False
    tags: bool = True
    earlier_places: Boxes = NO_BOXES
    matches: Boxes = NO_BOXES  # The detections of the selected boxes.
    proposal: Proposal | None = None
    versions: Sequence[tuple[Box | None, str]] = ()  # Of a dispute, with their captions.


class Placed(NamedTuple):
    """The shapes of a scene that are on screen."""

    shown: Indices
    boxes: Indices  # Their corners, in device pixels.
    groups: Indices  # Equal for those that one pen draws.
    crowded: bool
    outlines: Indices | int  # Their hashes in a crowd, since a box may turn within its bounds.

    def changed_area(self, before: "Placed") -> QRect | None:
        """The area outside which the two look the same. Only crowds are compared; else it is None."""
        if not (self.crowded and before.crowded):
            return None
        old, new = (each.boxes @ _HASH_WEIGHTS + each.groups + each.outlines for each in (before, self))
        boxes = before.boxes[_is_missing(old, new)], self.boxes[_is_missing(new, old)]
        if not len(changed := np.concatenate(boxes)):
            return QRect()
        (left, top), (right, bottom) = (
            changed[:, :2].min(axis=0).tolist(),
            changed[:, 2:].max(axis=0).tolist(),
        )
        return QRect(left - 1, top - 1, right - left + 5, bottom - top + 5)


def _is_missing(values: Indices, among: Indices) -> Mask:
    """As `~np.isin`, which takes over twice as long."""
    among = np.sort(among)
    return np.asarray(among.take(among.searchsorted(values), mode="clip") != values)


class _Group(NamedTuple):
    """What decides a box's pen. Packed into one number, it sorts thousands of boxes into batches."""

    class_id: int
    kind: Kind
    settled: bool
    tiny: bool

    @staticmethod
    def pack(classes: Indices, kinds: Indices, settled: Mask, tiny: Mask) -> Indices:
        return np.asarray((classes * _CODES + kinds) * 4 + 2 * settled + tiny)

    @staticmethod
    def unpack(number: int) -> "_Group":
        class_id, kind = divmod(number // 4, _CODES)
        return _Group(class_id, Kind.of(kind), bool(number & 2), bool(number & 1))


class BoxPainter:
    def __init__(self, painter: QPainter, view: Viewport, ratio: float, font: QFont) -> None:
        self._painter, self._view, self._ratio = painter, view, ratio
        font = QFont(font)
        font.setPixelSize(round(11 * ratio))
        painter.setFont(font)

    def px(self, logical: float) -> int:
        return max(1, round(logical * self._ratio))

    def place(self, scene: Scene, left_out: tuple[int, ...]) -> Placed:
        shapes, view = scene.shapes, self._view
        corners = view.to_screen(shapes.corners)
        on_screen = (corners[:, 2:] >= 0).all(axis=1) & (corners[:, :2] <= view.screen).all(axis=1)
        shown = np.flatnonzero(on_screen & ~np.isin(shapes.ids, left_out) if left_out else on_screen)
        boxes = self._pixels(shapes.corners[shown])
        classes = shapes.boxes.classes[shown] if scene.by_class else np.zeros_like(shown)
        crowded, outlines = len(shown) > CROWD, shapes.boxes.outlines
        tiny = ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) < self.px(THIN_UNDER)) & (not crowded)
        groups = _Group.pack(classes, shapes.kinds[shown], shapes.settled[shown], tiny)
        hashes = np.array(list(map(hash, outlines[shown]))) if crowded and outlines is not None else 0
        return Placed(shown, boxes, groups, crowded, hashes)

    def shapes(self, scene: Scene, placed: Placed, faint: bool = False) -> None:
        shapes, (shown, boxes, groups, crowded, _) = scene.shapes, placed
        if self._painter.hasClipping():
            area = self._painter.clipBoundingRect()
            x1, y1, x2, y2 = area.left(), area.top(), area.right(), area.bottom()
            near = (boxes[:, 2:] >= (x1 - 2, y1 - 2)).all(axis=1) & (boxes[:, :2] <= (x2, y2)).all(axis=1)
            shown, groups = shown[near], groups[near]
        if len(shapes.regions):
            self._hatch(Strokes(self._view, shapes.regions))
        # Findings come last, so that they lie on top.
        for group in sorted(
            set(groups.tolist()), key=lambda each: (_Group.unpack(each).kind.is_finding, -each)
        ):
            class_id, kind, settled, tiny = _Group.unpack(group)
            strokes = Strokes(self._view, shapes.boxes[shown[groups == group]])
            thin = faint or tiny or (settled and kind.accept is Accept.ADD)
            pen = pen_for(kind, 1 if crowded else self.px(1 if thin else 2), settled)
            if scene.by_class:
                pen.setColor(QColor(scene.class_colour(class_id)))
            if crowded:  # A shadow in place of the halo: wide lines are slow.
                self._painter.translate(1, 1)
                strokes.draw(self._painter, solid_pen(_SHADOW, 1), smooth=False)
                self._painter.translate(-1, -1)
                strokes.draw(self._painter, pen, smooth=False)
            else:
                strokes.draw_with_halo(self._painter, pen, self._ratio)

    def class_tags(self, scene: Scene, placed: Placed, image: Size) -> None:
        """On the boxes in sight, or else on those that are proposed from another image."""
        shapes, shown = scene.shapes, placed.shown
        is_dismissed = shapes.settled[shown] & (shapes.ids[shown] < 0)
        shown = shown[~is_dismissed & (shapes.ids[shown] != scene.current)]
        boxes, is_finding = shapes.boxes[shown], are_findings(shapes.kinds[shown]) & ~shapes.settled[shown]
        if scene.proposal and scene.proposal.originals:
            boxes, is_finding = scene.proposal.boxes, np.zeros(len(scene.proposal.boxes), dtype=bool)
        corners, classes, tracks = self._pixels(boxes.corners), boxes.classes, boxes.track_ids
        area = np.minimum(np.multiply(image, self._view.scale), self._view.screen).prod()
        longest = tracks.max(initial=NO_TRACK)

        def text_of(class_id: int, track: int) -> str:
            is_bare = scene.has_one_class and track != NO_TRACK
            return with_id("" if is_bare else scene.class_name(class_id), track).lstrip()

        def size_of(class_id: int) -> Size:
            return self._tag_size(text_of(class_id, longest))

        @cache
        def tag_of(class_id: int, track: int) -> QImage:
            return self._tag_image(text_of(class_id, track), QColor(scene.class_colour(class_id)))

        for at in tagged_boxes(corners, classes, is_finding, size_of, area, longest != NO_TRACK).tolist():
            self._place(tag_of(int(classes[at]), int(tracks[at])), corners[at].tolist())

    def focus(self, scene: Scene, dragged: Boxes, *, close_up: bool) -> None:
        """The proposal or the finding, and the selection. A `close_up` has no brackets or handles."""
        dotted = solid_pen(WHITE, self.px(1))
        dotted.setDashPattern([2, 2])
        for boxes, pen in ((scene.earlier_places, dotted), (scene.matches, pen_for(DETECTION, self.px(2)))):
            if 0 < len(boxes) <= CROWD:
                self.outline(boxes, pen)
        if scene.focus is not None and not len(dragged):
            if scene.proposal:
                self.outline(scene.proposal.boxes, solid_pen(PROPOSED, self.px(2)))
                if not close_up:
                    self._point_at(scene.focus, scene.proposal.title, PROPOSED)
                return
            if scene.current is not None:
                self._finding(scene, scene.current)
            if len(scene.selection) <= 1 and not close_up:
                self._point_at(scene.focus, scene.caption, colour_of(scene.kind))
        if scene.selection:
            chosen = dragged if len(dragged) else scene.shapes.of(scene.selection)
            self._selected(chosen, handles=len(chosen) == 1 and not close_up)

    def _finding(self, scene: Scene, shape: int) -> None:
        if scene.counterpart is not None:
            kind = scene.kind if Kind.of(scene.kind).has_twin else DETECTION
            self.outline(Boxes.of([scene.counterpart]), pen_for(kind, self.px(2)))
        settled = bool(scene.shapes.settled[scene.shapes.ids == shape].any())
        self.outline(scene.shapes.of([shape]), pen_for(scene.kind, self.px(2), settled))
        for (box, _), colour in zip(scene.versions, cycle(_VERSIONS)):
            if box:
                self.outline(Boxes.of([box]), solid_pen(colour, self.px(2)))
        if scene.versions and scene.focus is not None:
            left, _, _, top = self._pixels(scene.focus)[0].tolist()
            height = len(scene.versions) * (self._painter.fontMetrics().height() + 1)
            top = min(top + self.px(10), self._view.screen[1] - height)
            for row, ((_, text), colour) in enumerate(zip(scene.versions, cycle(_VERSIONS)), 1):
                tag = self._tag_image(text, colour)
                self._place(tag, [left, top + row * (tag.height() + 1)])

    def outline(self, boxes: Boxes, pen: QPen) -> None:
        Strokes(self._view, boxes).draw_with_halo(self._painter, pen, self._ratio)

    def _point_at(self, corners: Floats, caption: str, colour: QColor) -> None:
        """Corner brackets draw the eye to a small box in a large image."""
        gap, arm = self.px(7), self.px(8)
        x1, y1, x2, y2 = (self._pixels(corners)[0] + (-gap, -gap, gap, gap)).tolist()
        lines = [
            line
            for x, dx in ((x1, arm), (x2, -arm))
            for y, dy in ((y1, arm), (y2, -arm))
            for line in (QLine(x, y, x + dx, y), QLine(x, y, x, y + dy))
        ]
        for pen in (QPen(HALO, self.px(2) + 2), QPen(WHITE, self.px(2))):
            self._painter.setPen(pen)
            self._painter.drawLines(lines)
        if caption:
            self._place(self._tag_image(caption, colour), [x1, y1 - self.px(2)])

    def _selected(self, boxes: Boxes, handles: bool) -> None:
        strokes, crowded = Strokes(self._view, boxes), len(boxes) > CROWD
        strokes.draw(self._painter, solid_pen(WHITE, 1 if crowded else self.px(1)), smooth=not crowded)
        if not crowded:
            strokes.draw_keypoints(self._painter, WHITE, self._ratio)
        if handles and boxes.at(0).form is not Form.POLYGON:
            self._handles(boxes.at(0))

    def crosshair(self, point: Floats) -> None:
        (x, y), (width, height) = point.astype(int).tolist(), self._view.screen
        for offset, colour in ((1, HALO), (0, QColor(255, 255, 255, 190))):
            self._painter.setPen(QPen(colour, 1))
            self._painter.drawLines(
                [QLine(0, y + offset, width, y + offset), QLine(x + offset, 0, x + offset, height)]
            )

    def _tag_size(self, text: str) -> Size:
        metrics = self._painter.fontMetrics()
        return min(metrics.horizontalAdvance(text) + 1, self.px(220)) + 3 * self.px(3), metrics.height()

    def _tag_image(self, text: str, colour: QColor) -> QImage:
        metrics, pad, (width, height) = self._painter.fontMetrics(), self.px(3), self._tag_size(text)
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, width - 3 * pad)
        image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(QColor(16, 18, 22, 200))
        with QPainter(image) as painter:
            painter.fillRect(0, 0, pad, height, colour)
            painter.setFont(self._painter.font())
            painter.setPen(WHITE)
            painter.drawText(2 * pad, metrics.ascent(), text)
        return image

    def _place(self, tag: QImage, box: list[int]) -> None:
        """Above the box or, at the top of the screen, over it: below, it would seem to name a neighbour."""
        left, top = min(box[0], self._view.screen[0] - tag.width()), box[1] - tag.height() - 1
        self._painter.drawImage(max(0, left), max(0, top), tag)

    def _handles(self, box: Box) -> None:
        painter, view, frame = self._painter, self._view, box.frame
        half = self.px(3 if min(frame.width, frame.height) * view.scale > self.px(24) else 2)
        spots = frame.to_image(_HANDLES * frame.corners[2:])
        spots = np.vstack([spots, knob_of(frame, self.px(KNOB_DISTANCE) / view.scale)])
        *squares, knob = (spots * view.scale + (view.left, view.top)).round().astype(np.intp).tolist()
        painter.save()
        painter.setBrush(WHITE)
        painter.setPen(QPen(HALO, 1))
        painter.drawRects([QRect(x - half, y - half, 2 * half, 2 * half) for x, y in squares])
        if box.form is Form.ORIENTED:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawEllipse(QPointF(*knob), self.px(5), self.px(5))
            painter.setPen(QPen(WHITE, self.px(1)))
            painter.drawLine(*knob, *min(squares, key=lambda spot: math.dist(spot, knob)))
        painter.restore()

    def _hatch(self, regions: Strokes) -> None:
        """Light lines beside dark ones show on any picture."""
        for offset, colour in ((1, HALO), (0, _HATCHING)):
            self._painter.setBrushOrigin(offset, 0)
            regions.fill(self._painter, QBrush(colour, Qt.BrushStyle.BDiagPattern))
        regions.draw(self._painter, QPen(_HATCHING, 1))

    def _pixels(self, corners: Floats) -> Indices:
        return device_corners(self._view, corners)


def with_id(text: str, track: int) -> str:
    return text if track == NO_TRACK else f"{text} #{track}"


def tagged_boxes(
    boxes: Indices,
    classes: Indices,
    is_finding: Mask,
    tag_size: Callable[[int], Size],
    image_area: float,
    have_ids: bool = False,
) -> Indices:
    """Choose the boxes that show their class, so that the tags never bury the image.

    The open findings come first, then whole classes, the rarest first, for as long as there is room.
    `boxes` are corners on the screen. A tag is left out where it would cover another box or an earlier tag,
    or where its box is small beside it. The rarer classes, and ids, are tagged on smaller boxes.
    """
    ids, class_of, counts = np.unique(classes, return_inverse=True, return_counts=True)
    width, height = np.array([tag_size(each) for each in ids.tolist()]).reshape(-1, 2)[class_of].T
    corners = boxes.astype(float)
    left, top, right, _ = corners.T
    tags = np.column_stack([left, top - height, left + width, top])
    fits = right - left >= height * np.where(
        counts[class_of] == counts.max(initial=0), 1 if have_ids else 3, 1
    )
    tag, box, _ = overlapping_pairs(tags, corners, 0)
    fits[tag[intersection(tags[tag], corners[box]) > SHARE_OF_A_BOX * area(corners[box])]] = False

    group = np.where(is_finding, -1, counts[class_of] * len(ids) + class_of)
    order = np.argsort(group, kind="stable")
    order = order[fits[order]]
    has_room = np.cumsum(area(tags[order])) <= SHARE_OF_IMAGE * image_area
    has_room[MOST_TAGS:] = False
    if not has_room.all() and (unfinished := group[order[~has_room][0]]) >= 0:
        has_room &= group[order] != unfinished
    order = order[has_room]
    earlier, later, _ = overlapping_pairs(tags[order], tags[order], 0)
    return np.delete(order, later[earlier < later])

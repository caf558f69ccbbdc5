"""The canvas with its panels, kept in step with the desk."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QSplitter

from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.ui.canvas.canvas import Canvas
from hbb2obb_gui.ui.canvas.painting import Scene
from hbb2obb_gui.ui.canvas.picture import Picture
from hbb2obb_gui.ui.commands.dispatcher import Dispatcher, Handlers
from hbb2obb_gui.ui.panels.findings import FindingsPanel
from hbb2obb_gui.ui.panels.hint_line import HintLine
from hbb2obb_gui.ui.panels.images import ImagePanel
from hbb2obb_gui.ui.panels.legend import Legend, Thresholds
from hbb2obb_gui.ui.review import wording
from hbb2obb_gui.ui.review.controller import Desk
from hbb2obb_gui.ui.review.editing import Editing
from hbb2obb_gui.ui.review.hints import drawing_hints, review_hints
from hbb2obb_gui.ui.review.navigation import Navigation
from hbb2obb_gui.ui.review.undoing import Undoing
from hbb2obb_gui.ui.style.class_look import ClassLook
from hbb2obb_gui.ui.widgets import column, holding

OLD_PICTURE_MS = 200  # A quick decode replaces the picture directly, with no blank between.
_ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


class ReviewPage(QSplitter):
    def __init__(self, desk: Desk, dispatcher: Dispatcher, look: ClassLook) -> None:
        super().__init__(Qt.Orientation.Horizontal, handleWidth=1)
        self._desk, self._dispatcher, self._look = desk, dispatcher, look
        self._new_picture = False
        self.navigation, self._undoing = Navigation(desk), Undoing(desk)
        self.editing = Editing(desk, self.navigation)
        self.canvas, self.hint_line = Canvas(), HintLine()
        self._blank = QTimer(self, singleShot=True, interval=OLD_PICTURE_MS)
        self._blank.timeout.connect(lambda: self.canvas.show_picture(None, f"Loading {desk.image}…"))
        desk.is_mid_edit = lambda: self.canvas.drag is not None or self.hint_line.is_taking_note
        desk.opened.connect(self._show_picture)
        desk.changed.connect(self.show_scene)  # Before the panels are made, so that the canvas goes first.
        desk.focused.connect(self._reveal)
        self.images, self.findings = ImagePanel(desk), FindingsPanel(desk, self.canvas)
        self.legend, self.thresholds = Legend(desk), Thresholds(desk)
        self.addWidget(self.images)
        self.addWidget(holding(column(self.canvas, self.hint_line, spacing=0)))
        self.addWidget(holding(column(self.findings, self.legend, self.thresholds, margin=8, spacing=8)))
        self.setStretchFactor(1, 1)
        self.setCollapsible(1, False)
        self.setAccessibleName("Review")
        self.setFocusProxy(self.canvas)
        self._connect_canvas()

    def handlers(self) -> Handlers:
        canvas, editing, go = self.canvas, self.editing, self.navigation
        return {
            "accept": editing.accept,
            "reject": editing.reject,
            "flag": self._flag,
            "accept_extras": partial(editing.decide_extras, True),
            "reject_extras": partial(editing.decide_extras, False),
            "mark_checked": editing.toggle_checked,
            "delete": editing.delete,
            **{f"nudge_{name}": partial(editing.nudge, *way, False) for name, way in _ARROWS.items()},
            **{f"resize_{name}": partial(editing.nudge, *way, True) for name, way in _ARROWS.items()},
            "draw": canvas.set_drawing,
            "undo": self._undoing.undo,
            "redo": self._undoing.redo,
            "next_finding": partial(go.step_finding, 1),
            "previous_finding": partial(go.step_finding, -1),
            "next_box": partial(go.step_box, 1),
            "previous_box": partial(go.step_box, -1),
            "next_image": partial(go.step_image, 1),
            "previous_image": partial(go.step_image, -1),
            "next_undecided": go.next_undecided,
            "likely": go.set_likely,
            "find": self._find,
            "panels": self.thresholds.confidence.setFocus,
            "fit": canvas.fit,
            "zoom_in": partial(canvas.zoom_at_pointer, 1),
            "zoom_out": partial(canvas.zoom_at_pointer, -1),
            "follow": lambda on: self._reveal() if on else canvas.fit(),
            "peek": canvas.hide_boxes,
            "darker": partial(canvas.brighten, -1),
            "brighter": partial(canvas.brighten, 1),
            "tags": lambda on: self.show_scene(),
            "by_class": lambda on: self.show_scene(),
        }

    def set_class(self, class_id: int) -> None:
        self.editing.set_class(class_id, for_drawing=self.canvas.drawing)

    def escape(self) -> bool:
        """Gives whether there was anything to leave."""
        canvas, cursor = self.canvas, self._desk.cursor
        if self.hint_line.is_taking_note:
            self.hint_line.end_note()
        elif canvas.drag:
            canvas.cancel_drag()
        elif canvas.drawing:
            canvas.set_drawing(False)
        elif self.window().focusWidget() not in (canvas, None):
            canvas.setFocus()
        elif cursor.selection:
            cursor.deselect()
            self._desk.changed.emit()
        else:
            return False
        return True

    def show_scene(self) -> None:
        desk, cursor, actions = self._desk, self._desk.cursor, self._dispatcher.actions
        names, finding = desk.session.dataset.names.label, cursor.current
        self._show_hints()
        if not desk.is_visible:
            return
        self.canvas.show_scene(
            Scene(
                cursor.shapes,
                tuple(cursor.selection),
                None if finding is None else cursor.shape_of(finding),
                Kind.MATCHED if finding is None else desk.review.kind_of(finding),
                cursor.counterpart(),
                cursor.focus(),
                "" if finding is None else wording.caption(desk.review, finding, names),
                names,
                self._look.colour,
                actions["by_class"].isChecked(),
                actions["tags"].isChecked(),
            )
        )
        if self._new_picture:  # At once: the panels and the save of the last image can wait.
            self._new_picture = False
            self._reveal()
            self.canvas.repaint()

    def _connect_canvas(self) -> None:
        canvas, guarded = self.canvas, self._dispatcher.guarded
        canvas.selected.connect(self._select)
        canvas.drawn.connect(lambda corners: guarded(self.editing.draw, corners))
        canvas.reshaped.connect(lambda shapes, corners: guarded(self.editing.reshape, shapes, corners))
        canvas.dragged.connect(self._dragged)
        canvas.drawing_changed.connect(self._drawing_changed)
        canvas.view_changed.connect(self._tell_loader)
        for clicked in (canvas.pressed, self.images.rows.chosen, self.findings.rows.chosen):
            clicked.connect(lambda *_: self.navigation.stay())
        self.images.search_ended.connect(canvas.setFocus)
        self.hint_line.note_taken.connect(canvas.setFocus)
        self.hint_line.note_taken.connect(self._desk.catch_up)
        canvas.pressed.connect(self.hint_line.end_note)

    def _show_picture(self) -> None:
        picture, canvas = self._desk.picture, self.canvas
        canvas.cancel_drag()
        canvas.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, picture is None)
        if picture is None:
            return self._blank.start()
        self._blank.stop()
        self._new_picture = isinstance(picture, Picture)
        canvas.show_picture(*((picture, "") if isinstance(picture, Picture) else (None, picture)))

    def _reveal(self) -> None:
        focus, follows = self._desk.cursor.focus(), self._dispatcher.actions["follow"].isChecked()
        if self._desk.is_visible and not self.canvas.drag and not self.canvas.drawing:
            if focus is not None:
                self.canvas.reveal(focus, close_up=follows)
            elif follows:
                self.canvas.fit()

    def _select(self, shapes: list[int]) -> None:
        cursor = self._desk.cursor
        if shapes:
            cursor.select(shapes)
        else:
            cursor.deselect()
        self._desk.changed.emit()

    def _dragged(self) -> None:
        self._desk.pacer.input_arrived()
        self.navigation.stay()
        self.findings.loupe.update()
        if not self.canvas.drag:
            self._desk.catch_up()

    def _drawing_changed(self) -> None:
        self._dispatcher.actions["draw"].setChecked(self.canvas.drawing)
        self._show_hints()

    def _show_hints(self) -> None:
        key, desk = self._dispatcher.keymap.shown, self._desk
        if self.canvas.drawing:
            hints = drawing_hints(desk.session.dataset.names.label(self.editing.drawing_class), key)
        else:
            hints = review_hints(desk, key)
        self.hint_line.hints.show_hints(hints)

    def _tell_loader(self) -> None:
        self._desk.loader.screen, self._desk.loader.brightness = (
            self.canvas.view.screen,
            self.canvas.brightness,
        )

    def _flag(self) -> None:
        if take_note := self.editing.flag():
            self.hint_line.ask_for_note(take_note)

    def _find(self) -> None:
        self.images.search.setFocus()
        self.images.search.selectAll()

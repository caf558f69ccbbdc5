"""The keys that only the frames of a clip have: playing, following a box, and regions to ignore."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QTimer

from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.cursor import along
from hbb2obb_gui.review.cursor.strip import Strip
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.tracks.places import regions_of
from hbb2obb_gui.ui.canvas.canvas import Canvas
from hbb2obb_gui.ui.canvas.drag import smallest_at
from hbb2obb_gui.ui.commands.dispatcher import Handlers
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.review.controller import Controller

STOPPED_AFTER_MS = 200  # With no repeat of the key for so long, playing has ended.
QUEUED_WITHIN_SECONDS = 0.002  # A repeat that follows a frame so closely was waiting in line.


class FrameKeys(QObject):
    def __init__(self, controller: Controller, canvas: Canvas) -> None:
        super().__init__(controller)
        self._controller, self._cursor, self._canvas = controller, controller.cursor, canvas
        self._played_at, self._was_late = 0.0, False
        self._stopped = QTimer(self, singleShot=True, interval=STOPPED_AFTER_MS)
        self._stopped.timeout.connect(controller.handler(self._cursor.stop_playing))
        self.following = QtJob(self)
        self.following.failed.connect(self._show_preview)
        cancel = controller.dispatcher.keymap.shown("escape")
        self.following.progressed.connect(lambda step: controller.say(f"{step}. {cancel} cancels"))
        self._followed: Finding | None = None
        controller.changed.connect(self._check_following)
        canvas.region_pointed.connect(partial(controller.dispatcher.guarded, self._remove_region))

    def handlers(self) -> Handlers:
        do = self._controller.handler
        return {
            "next_image": partial(self._step, 1),
            "previous_image": partial(self._step, -1),
            "take_out": partial(self._change_strip, Strip.toggled),
            "cut": partial(self._change_strip, Strip.cut),
            "interpolate": do(self._preview, along.between),
            "follow_box": do(self._preview, along.followed),
            "whole_track": do(self._preview, along.whole_track),
            "ignore_region": self._begin_region,
        }

    def cancel(self) -> bool:
        """Gives whether a box was being followed."""
        if was_running := self.following.is_running:
            self.following.stop()
            self._controller.say("Following was cancelled")
        return was_running

    def take_drawn(self, corners: Floats, outline: Outline | None, is_region: bool) -> None:
        editor = self._controller.editor
        if is_region:
            self._controller.run(editor.ignore_region, corners)
        else:
            self._controller.run(editor.draw, corners, None, outline)

    def _step(self, direction: int) -> None:
        """The key's repeats set the pace. Those that pile up are dropped, so that it stops with the key."""
        controller, cursor = self._controller, self._cursor
        is_late = time.monotonic() < self._played_at + QUEUED_WITHIN_SECONDS
        if not (controller.dispatcher.is_repeating and cursor.place):
            controller.run(cursor.step_image, direction)
        elif not (is_late and self._was_late):
            controller.run(cursor.play, direction)
            self._played_at, self._was_late = time.monotonic(), is_late
            self._stopped.start()

    def _change_strip(self, change: Callable[[Strip], Strip]) -> None:
        if strip := self._cursor.strip:
            self._controller.run(self._cursor.show_strip, change(strip))
        else:
            self._controller.say("That takes frames out of a filmstrip, and there is none here")

    def _preview(self, make: Callable[[Review, Finding, Progress], Strip | str]) -> None:
        if box := along.box_in_hand(self._cursor):
            self._followed = box
            self.following.start(partial(make, self._controller.review, box), self._show_preview)
            self._cursor.say("Following the object…")

    def _check_following(self) -> None:
        """Its result must not arrive after the annotator has gone on to something else."""
        box, cursor = self._followed, self._cursor
        if (
            box
            and self.following.is_running
            and (cursor.image, cursor.view.in_hand) != (box.image, (box.box_in(cursor.compared),))
        ):
            self.cancel()

    def _show_preview(self, preview: Strip | str) -> None:
        self._controller.say(preview if isinstance(preview, str) else "")
        if isinstance(preview, Strip) and not self._controller.is_mid_edit():
            self._controller.run(self._cursor.show_strip, preview)

    def _begin_region(self) -> None:
        along.clip_here(self._cursor)
        self._canvas.set_drawing(not self._canvas.draws_region, region=True)

    def _remove_region(self, point: Floats) -> None:
        regions = regions_of(self._controller.review, self._cursor.image)
        if (number := smallest_at(regions, point, 0)) is not None:
            self._canvas.set_drawing(False)
            self._controller.run(self._controller.editor.remove_region, regions.bounds[number])

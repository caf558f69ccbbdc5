"""White rectangles on black, and a segmenter that finds them by a threshold."""

import os
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, Frame
from hbb2obb_gui.detector.segmenter.fitting import Doubt, Fit
from hbb2obb_gui.tasks.orient import job, segmenting
from tests.support import write_files

SIZE = 400, 300
CARS = [Frame(80, 70, 90, 30, 0.5), Frame(250, 80, 80, 30, -0.7), Frame(120, 220, 70, 24, 1.0)]
NOTHING = 320, 230, 50, 40  # A box with no object in it.
HOLD, LOG = "STAND_IN_HOLD", "STAND_IN_LOG"  # Name a file that it waits on while it exists, and its log.


def picture():
    pixels = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    for car in CARS:
        cv2.fillPoly(pixels, [np.rint(car.outline.points).astype(np.int32)], (255, 255, 255))
    return cv2.imencode(".png", pixels)[1].tobytes()


def row(bounds, class_id=0):
    return f"{class_id} {' '.join(f'{each:.1f}' for each in bounds)}\n"


ROWS = [row(car.outline.bounds) for car in CARS]


def make_cars(root):
    files = {"classes.txt": "car\nvan\n", "images/a.png": picture(), "images/b.png": picture()}
    labels = {"labels_hbb/a.txt": "".join(ROWS), "labels_hbb/b.txt": ROWS[0] + row(NOTHING, 1)}
    return write_files(root, files | labels)


def overlap(points, car):
    box = Boxes.from_rows([[0, 0, 0, 1, 1]]).at(0)
    found = box.with_outline(car.outline.of(points, oriented=True))
    return Boxes.of([found]).iou(Boxes.of([box.with_outline(car.outline)]))[0]


def prompts():
    log = Path(os.environ[LOG])
    return log.read_text().split() if log.exists() else []


class StandIn:
    def fit(self, pixels, bounds, progress):
        progress("Fitting", 0, len(bounds))
        found = [self._object_at(pixels, box[:2]) for box in bounds]
        # The smaller its object, the more a fit is doubted.
        return [
            Fit(
                (each.outline, each.outline.frame.turned(0.4).outline),
                (10 / each.outline.frame.width / each.outline.frame.height * 50,),
            )
            if each
            else Fit()
            for each in found
        ]

    def snapper(self, pixels):
        find = partial(self._object_at, pixels)
        return SimpleNamespace(in_box=find, at_point=find)

    def _object_at(self, pixels, point):
        with Path(os.environ[LOG]).open("a") as log:
            log.write(f"{point[0]:.0f}\n")
        while Path(os.environ[HOLD]).exists():
            time.sleep(0.01)
        parts = cv2.connectedComponents((pixels[..., 0] > 127).astype(np.uint8))[1]
        if not (part := parts[int(point[1]), int(point[0])]):
            return None
        points = np.argwhere(parts == part)[:, ::-1].astype(np.float32)
        centre, sides, angle = cv2.minAreaRect(points)
        low, high = points.min(axis=0), points.max(axis=0)
        return Box(
            -1,
            np.r_[(low + high) / 2, high - low].astype(float),
            outline=Frame(*centre, *sides, np.radians(angle)).outline,
        )


def stand_in(assign):
    assign(segmenting.OrientOptions, "load_model", lambda *_: StandIn())
    assign(segmenting, "is_present", lambda *_: True)
    assign(
        job,
        "doubts",
        lambda classes, fits: [
            Doubt(*each.evidence, "small") if each.candidates else Doubt(1.0, "no mask") for each in fits
        ],
    )


def run(function, channel):
    """A child process of the window, with the stand-in."""
    stand_in(setattr)
    return function(channel)

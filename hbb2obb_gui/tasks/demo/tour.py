"""What the demo shows beyond its planted errors, and the tip that each image has for it."""

from typing import NamedTuple

import cv2
import numpy as np

from hbb2obb_gui.core.boxes import Box, rounded
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.dataset.labels.objects import LabelObject
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.review.opening import Request, open_session
from hbb2obb_gui.review.records import dispute_record
from hbb2obb_gui.store.changes import Change
from hbb2obb_gui.tasks.demo.dataset import DemoDataset, clear_vehicles, scene_name, write_picture, write_rows
from hbb2obb_gui.tasks.demo.vehicles import CAR, TRUCK

ORIENTED_LABELS = "labels_oriented"
_LOOSE, _FILMED, _DISPUTED = 1, 2, 3  # Scenes, by their index.
_NEXT_FRAME = f"{scene_name(_FILMED)}_dusk"


class Tip(NamedTuple):
    text: str  # A command's name in braces stands for its key.
    commands: tuple[str, ...] = ()  # They get buttons.


TIPS = {
    scene_name(0): Tip(
        "These scenes and their errors are generated. Decide each finding with {accept} or {reject}, or with "
        "the buttons below. Each image has another tip.",
    ),
    scene_name(_LOOSE): Tip(
        "One green box here is far too large. Click it to see its detection; {take_detection} takes that. "
        "A right click offers more."
    ),
    scene_name(_FILMED): Tip(
        "{draw} draws a box, by a drag or two clicks. {copy} and {paste} copy boxes, also to another image."
    ),
    _NEXT_FRAME: Tip(
        "A later frame of the same video, with no labels, and too dark for the detector. {previous_boxes} "
        "offers the previous frame's boxes. {brighter} and {darker} change the brightness.",
        ("previous_boxes",),
    ),
    scene_name(_DISPUTED): Tip(
        "Two generated opinions differ on one car, as after a team's work. A digit picks a version."
    ),
    scene_name(4): Tip(
        "In a large dataset, go to the likeliest errors first, or decide many crops at once.",
        ("likely", "gallery"),
    ),
    scene_name(5): Tip("A click on a bar of the statistics shows the boxes behind it.", ("statistics",)),
    scene_name(6): Tip(
        f"A dataset can have several sets of labels. Choose {ORIENTED_LABELS}, which has oriented boxes.",
        ("label_folder",),
    ),
    scene_name(7): Tip(
        "When you are done, an audit estimates the errors that are left, and a report shows the work. "
        "The demo's folder goes when you quit, so save the report elsewhere.",
        ("audit", "report"),
    ),
}
ON_OTHER_LABELS = Tip(
    "Select an oriented box, and {rotate_right} rotates it. The other tips are on the upright labels_hbb.",
    ("label_folder",),
)


def add_tour(demo: DemoDataset) -> None:
    _add_oriented_labels(demo)
    _loosen_a_box(demo)
    dusk = cv2.convertScaleAbs(cv2.blur(demo.scenes[_FILMED].image, (3, 3)), alpha=0.1)
    write_picture(demo.root / "images" / f"{_NEXT_FRAME}.jpg", dusk)
    _add_dispute(demo)


def _add_oriented_labels(demo: DemoDataset) -> None:
    (demo.root / ORIENTED_LABELS).mkdir()
    for index, scene in enumerate(demo.scenes):
        rows = np.column_stack([scene.boxes[:, 0], scene.quads.reshape(-1, 8)])
        write_rows(demo.root / ORIENTED_LABELS / f"{scene_name(index)}.txt", rows)


def _loosen_a_box(demo: DemoDataset) -> None:
    file = demo.root / "labels_hbb" / f"{scene_name(_LOOSE)}.txt"
    rows = np.loadtxt(file)
    rows[(rows == _sound_car(demo, _LOOSE)).all(axis=1), 3:] *= 1.75**0.5  # Still a match, at IoU 0.57.
    write_rows(file, rows)


def _add_dispute(demo: DemoDataset) -> None:
    bounds = _sound_car(demo, _DISPUTED)[1:]
    versions = Version(("script A",), LabelObject.of_box(Box(TRUCK, bounds))), Version(("script B",), None)
    with open_session(Request(demo.root), lambda notice: None) as session:
        session.store.journal.author = "script A"
        dispute = dispute_record(Dispute(rounded(bounds), CAR, versions, "demo"))
        session.commit(
            "Generated a dispute", [Change(f"images/{scene_name(_DISPUTED)}.jpg", added=(dispute,))]
        )


def _sound_car(demo: DemoDataset, index: int) -> Floats:
    """The row of a car that stands alone, and has no planted error."""
    true = demo.scenes[index].boxes
    wrong = np.array([each.box[1:3] for each in demo.planted if each.image == f"{scene_name(index)}.jpg"])
    cars = (row for row in true[clear_vehicles(true)].round(1) if row[0] == CAR)
    return np.asarray(max(cars, key=lambda row: np.linalg.norm(wrong - row[1:3], axis=1).min()))

"""Write the shipped demo: the planted errors, and what its tips show beyond them."""

from pathlib import Path

import cv2
import numpy as np

from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.tasks.demo import ORIENTED_LABELS
from scripts.demo.clip import write_clip
from scripts.demo.dataset import (
    DemoDataset,
    clear_vehicles,
    make_demo_dataset,
    scene_name,
    write_picture,
    write_rows,
)
from scripts.demo.vehicles import CAR

_LOOSE, _FILMED = 1, 2  # Scenes, by their index.
_QUALITY = 82  # Of the JPEG files, which every installation holds.


def write_tour(folder: Path) -> DemoDataset:
    demo = make_demo_dataset(folder, quality=_QUALITY)
    _add_oriented_labels(demo)
    _loosen_a_box(demo)
    dusk = cv2.convertScaleAbs(cv2.blur(demo.scenes[_FILMED].image, (3, 3)), alpha=0.1)
    write_picture(folder / "images" / f"{scene_name(_FILMED)}_dusk.jpg", dusk, 92)
    write_clip(folder)
    return demo


def _add_oriented_labels(demo: DemoDataset) -> None:
    (demo.root / ORIENTED_LABELS).mkdir()
    for index, scene in enumerate(demo.scenes):
        write_rows(demo.root / ORIENTED_LABELS / f"{scene_name(index)}.txt", scene.oriented_rows)


def _loosen_a_box(demo: DemoDataset) -> None:
    file = demo.root / "labels_hbb" / f"{scene_name(_LOOSE)}.txt"
    rows = np.loadtxt(file)
    rows[(rows == _sound_car(demo, _LOOSE)).all(axis=1), 3:] *= 1.75**0.5  # Still a match, at IoU 0.57.
    write_rows(file, rows)


def _sound_car(demo: DemoDataset, index: int) -> Floats:
    """The row of a car that stands alone, and has no planted error."""
    true = demo.scenes[index].boxes
    wrong = np.array([each.box[1:3] for each in demo.planted if each.image == f"{scene_name(index)}.jpg"])
    cars = (row for row in true[clear_vehicles(true)].round(1) if row[0] == CAR)
    return np.asarray(max(cars, key=lambda row: np.linalg.norm(wrong - row[1:3], axis=1).min()))

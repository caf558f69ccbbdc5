"""Write generated scenes as a dataset whose labels hold planted errors."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from hbb2obb_gui.core import paths
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, intersection, to_corners
from hbb2obb_gui.findings.kinds import CONFLICT, DUPLICATE, EXTRA, MISPLACED, MISSED, Kind
from hbb2obb_gui.tasks.demo import DEMO_IMGSZ
from scripts.demo.painter import Pixels
from scripts.demo.scenes import SCENE_SIZE, Junction, make_scene
from scripts.demo.vehicles import BUS, CAR, CLASS_NAMES, MOTORCYCLE, TRUCK

_KINDS = (EXTRA, CONFLICT, MISPLACED, DUPLICATE, MISSED)
_MISTAKEN_FOR = {CAR: TRUCK, BUS: TRUCK, TRUCK: BUS}
_FEWEST_CLEAR_VEHICLES = 8


@dataclass(frozen=True)
class PlantedError:
    image: str  # The file's name in `images/`.
    kind: Kind
    box: tuple[float, ...]  # `class xc yc w h` of the wrong label; for an extra, of the one left out.


@dataclass(frozen=True)
class DemoDataset:
    root: Path
    weights: Path
    imgsz: int
    planted: list[PlantedError]
    scenes: list[Junction]


def make_demo_dataset(folder: Path, images: int = 8, seed: int = 0, quality: int = 92) -> DemoDataset:
    """Fill `folder`, in hbb2obb's layout. The first image has an error of every kind."""
    for name in ("images", "labels_hbb", "classes.yaml"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already. Give the demo an empty folder.")
    for name in ("images", "labels_hbb"):
        (folder / name).mkdir(parents=True)
    names = "".join(f"{number}: {name}\n" for number, name in enumerate(CLASS_NAMES))
    (folder / "classes.yaml").write_bytes(names.encode())
    with ThreadPoolExecutor(2) as pool:
        made = list(pool.map(lambda index: _write_scene(folder, index, seed, quality), range(images)))
    errors = [error for _, planted in made for error in planted]
    return DemoDataset(
        folder, paths.bundled("models/demo.pt"), DEMO_IMGSZ, errors, [scene for scene, _ in made]
    )


def scene_name(index: int) -> str:
    return f"junction_{index + 1:02}"


def write_rows(path: Path, rows: Iterable[Floats]) -> None:
    lines = (" ".join(f"{value:g}" for value in row.round(1)) + "\n" for row in rows)
    path.write_bytes("".join(lines).encode())


def write_picture(path: Path, pixels: Pixels, quality: int) -> None:
    cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tofile(
        path
    )


def _write_scene(folder: Path, index: int, seed: int, quality: int) -> tuple[Junction, list[PlantedError]]:
    rng = np.random.default_rng([seed, index])
    scene = make_scene(rng)
    while len(clear := clear_vehicles(scene.boxes)) < _FEWEST_CLEAR_VEHICLES:
        scene = make_scene(rng)
    others = [_KINDS[number] for number in rng.choice(len(_KINDS), rng.integers(1, 4), replace=False)]
    kinds = [EXTRA, *(others if index else _KINDS)]
    name = f"{scene_name(index)}.jpg"
    labels = dict(enumerate(scene.boxes))
    planted = []
    for kind, vehicle in zip(kinds, rng.permutation(clear).tolist(), strict=False):
        box = _wrong_box(kind, scene.boxes[vehicle], scene.boxes, rng)
        if kind == EXTRA:
            del labels[vehicle]
        else:
            labels[vehicle if kind in (CONFLICT, MISPLACED) else -1 - vehicle] = box
        planted.append(PlantedError(name, kind, tuple(box.round(1).tolist())))
    write_rows((folder / "labels_hbb" / name).with_suffix(".txt"), labels.values())
    write_picture(folder / "images" / name, scene.image, quality)
    return scene, planted


def clear_vehicles(boxes: Floats) -> list[int]:
    """Those large enough, and far enough from the edge and from others, for an error to be plain."""
    margins = to_corners(boxes[:, 1:] + (0, 0, 10, 10))
    alone = (intersection(margins[:, None], to_corners(boxes[:, 1:])) > 0).sum(axis=1) == 1
    inland = (margins[:, :2] > 50).all(axis=1) & (margins[:, 2:] + 50 < SCENE_SIZE).all(axis=1)
    return np.flatnonzero(alone & inland & (boxes[:, 0] != MOTORCYCLE)).tolist()


def _wrong_box(kind: Kind, true: Floats, everything: Floats, rng: np.random.Generator) -> Floats:
    box = true.copy()
    if kind == CONFLICT:
        box[0] = _MISTAKEN_FOR[int(box[0])]
    elif kind == MISPLACED:
        box[1:3] += rng.choice((-1, 1), 2) * 0.27 * box[3:5]  # An IoU of 0.36 with the true box.
    elif kind == DUPLICATE:
        box[1:3] += 0.03 * box[3:5]
    elif kind == MISSED:
        places = rng.uniform(100, np.subtract(SCENE_SIZE, 100), (64, 2))
        clearance = np.linalg.norm(places[:, None] - everything[:, 1:3], axis=2).min(axis=1)
        box[1:3] = places[np.argmin(np.abs(clearance - 140))]  # Near the traffic, but on no vehicle.
    return box

"""Generate a large dataset with predictions. Its images are hard links to a few small ones, so it is cheap.

    python benchmarks/large_dataset.py FOLDER --images 100000

Each label file has 20 boxes. The predictions miss 3% of them, shift 2%, reclass 2%, and add an extra and a
detection under the threshold to every other image: about 1.9 findings an image.
"""

import argparse
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

SIZE = (640, 480)
BOXES_PER_IMAGE = 20
CLASSES = {"Car": "#d55e00", "Bus": "#0072b2", "Truck": "#009e73", "Motorcycle": "#cc79a7"}
_PICTURES = 8
LINKS_PER_FILE = 1_000  # NTFS allows 1,023.


class LargeDataset(NamedTuple):
    root: Path
    predictions: Path


def make_large_dataset(folder: Path, images: int, seed: int = 0) -> LargeDataset:
    """Fill `folder` with `data` and `predictions`. One that was filled with the same arguments is reused."""
    dataset = LargeDataset(folder / "data", folder / "predictions")
    stamp, recipe = folder / "complete", f"{images} {seed}"
    if stamp.exists() and stamp.read_text() == recipe:
        return dataset
    if folder.exists() and any(folder.iterdir()):
        raise SystemExit(f"{folder} holds something else. Name a new or empty folder.")
    for each in (dataset.root / "images", dataset.root / "labels_hbb", dataset.predictions):
        each.mkdir(parents=True)
    (dataset.root / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    rng = np.random.default_rng(seed)
    scenes = [_scene(rng) for _ in range(_PICTURES)]
    originals: dict[int, Path] = {}
    for number in range(images):
        name, (turn, scene) = f"{number:06}", divmod(number, _PICTURES)
        image = dataset.root / "images" / f"{name}.jpg"
        if turn % LINKS_PER_FILE == 0:
            _paint(scenes[scene]).save(image, quality=70)
            originals[scene] = image
        else:
            os.link(originals[scene], image)
        boxes = scenes[scene] + rng.normal(0, 0.4, (BOXES_PER_IMAGE, 5)) * (0, 1, 1, 1, 1)
        (dataset.root / "labels_hbb" / f"{name}.txt").write_text(lines_of(boxes))
        (dataset.predictions / f"{name}.txt").write_text(lines_of(detections_of(boxes, rng)))
    stamp.write_text(recipe)
    return dataset


def _scene(rng: np.random.Generator) -> np.ndarray:
    cells = np.arange(BOXES_PER_IMAGE)
    centres = (np.stack([cells % 5, cells // 5], axis=1) + 0.5) * np.divide(SIZE, (5, 4))
    classes = rng.integers(len(CLASSES), size=(BOXES_PER_IMAGE, 1))
    return np.hstack(
        [classes, centres + rng.uniform(-15, 15, centres.shape), rng.uniform(30, 60, centres.shape)]
    )


def _paint(boxes: np.ndarray) -> Image.Image:
    picture = Image.new("RGB", SIZE, "#8a8f96")
    for class_id, xc, yc, width, height in boxes:
        corners = (xc - width / 2, yc - height / 2, xc + width / 2, yc + height / 2)
        ImageDraw.Draw(picture).ellipse(corners, fill=list(CLASSES.values())[int(class_id)])
    return picture


def detections_of(boxes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = np.column_stack([boxes, rng.beta(8, 2, len(boxes))])
    rows[:, 1:5] += rng.normal(0, 0.8, (len(rows), 4))
    fate = rng.random(len(rows))
    rows[fate < 0.02, 0] = (rows[fate < 0.02, 0] + 1) % len(CLASSES)
    rows[fate > 0.98, 1] += 0.45 * rows[fate > 0.98, 3]
    rows = rows[np.abs(fate - 0.5) > 0.015]
    if rng.random() < 0.5:
        strays = rng.uniform(
            (0, 30, 30, 15, 15, 0), (len(CLASSES), *np.subtract(SIZE, 30), 25, 25, 0.2), (2, 6)
        )
        strays[:, 5] += (0.05, rng.uniform(0.25, 0.75))
        rows = np.vstack([rows, strays])
    return rows


def lines_of(rows: np.ndarray) -> str:
    form = "%d %.1f %.1f %.1f %.1f" + " %.3f" * (rows.shape[1] - 5) + "\n"
    return form * len(rows) % tuple(rows.ravel().tolist())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=100_000)
    arguments = parser.parse_args()
    print(*make_large_dataset(arguments.folder, arguments.images), sep="\n")

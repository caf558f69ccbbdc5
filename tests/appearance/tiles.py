"""Red and blue discs on grey patterns. One blue disc is labelled red, and one box has nothing in it."""

from types import SimpleNamespace

import cv2
import numpy as np

from hbb2obb_gui.review.appearance.embedding import Embedder
from tests.support import write_files

WRONG, STRAY = "images/train/03.png", "images/train/07.png"


def make_tiles(root, images=24, spoiled=True):
    files = {"classes.txt": "red\nblue\n"}
    for number in range(images):
        random, name = np.random.default_rng(number), f"images/train/{number:02}.png"
        pixels = cv2.resize(random.integers(70, 190, (12, 12, 1), np.uint8).repeat(3, axis=2), (240, 240))
        rows = []
        for place, cell in enumerate(random.permutation(9)[:6]):
            x, y, class_id = 40 + 80 * int(cell % 3), 40 + 50 * int(cell // 3), place % 2
            cv2.circle(pixels, (x, y), 15, ((60, 60, 220), (220, 90, 60))[class_id], -1)
            rows.append(f"{0 if spoiled and (name, place) == (WRONG, 1) else class_id} {x} {y} 30 30\n")
        rows += ["0 120 210 30 30\n"] * (spoiled and name == STRAY)
        files |= {
            name: cv2.imencode(".png", pixels)[1].tobytes(),
            f"labels/train/{number:02}.txt": "".join(rows),
        }
    return write_files(root, files)


def use_colours(monkeypatch):
    batches = []

    def vectors(crops):
        batches.append(len(crops))
        return np.array([cv2.resize(crop, (16, 16)).ravel() - crop.mean() for crop in crops])

    monkeypatch.setattr(Embedder, "_encoder", SimpleNamespace(vectors=vectors))
    return batches

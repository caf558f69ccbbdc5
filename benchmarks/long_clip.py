"""A first `report` on one long generated clip, beside the same boxes as stills, and the reach of an edit."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from large_dataset import BOXES_PER_IMAGE, CLASSES, LINKS_PER_FILE, SIZE, detections_of, lines_of
from PIL import Image, ImageDraw
from ranking_data import print_table

from hbb2obb_gui import open_review
from hbb2obb_gui.core.paths import STORE_FOLDER

_PICTURES = 16


def boxes_at(frame):
    """Each object circles in its own cell."""
    cells = np.arange(BOXES_PER_IMAGE)
    angle = frame * 0.05 + cells
    centres = (np.stack([cells % 5, cells // 5], axis=1) + 0.5) * np.divide(SIZE, (5, 4))
    centres += 25 * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return np.column_stack([cells % len(CLASSES), centres, 35 + cells, 55 - cells])


def write(folder, images, is_clip):
    """The images are hard links to a few. Those of a clip share their background."""
    for name in ("images", "labels_hbb", "predictions"):
        (folder / name).mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    random, originals = np.random.default_rng(0), {}
    for number in range(images):
        image, (turn, picture) = folder / "images" / f"{number:06}.jpg", divmod(number, _PICTURES)
        if turn % LINKS_PER_FILE == 0:
            cells = np.random.default_rng(0 if is_clip else picture).integers(0, 256, (24, 32, 3), np.uint8)
            painted = Image.fromarray(cells).resize(SIZE, Image.Resampling.BICUBIC)
            ImageDraw.Draw(painted).ellipse((20 * picture, 200, 20 * picture + 40, 260), fill="white")
            painted.save(image, quality=70)
            originals[picture] = image
        else:
            os.link(originals[picture], image)
        boxes = boxes_at(number) + random.normal(0, 0.4, (BOXES_PER_IMAGE, 5)) * (0, 1, 1, 1, 1)
        (folder / "labels_hbb" / f"{image.stem}.txt").write_text(lines_of(boxes))
        (folder / "predictions" / f"{image.stem}.txt").write_text(lines_of(detections_of(boxes, random)))


def report_seconds(folder):
    command = ["report", folder, "--predictions", folder / "predictions", "--format", "json"]
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hbb2obb_gui", *command], check=True, capture_output=True)
    return time.perf_counter() - began


def edit(folder):
    """The seconds that a deletion and its indexing take, and the label files that they read."""
    with open_review(folder) as review:
        documents, read = review._review.documents, set()
        assert review._review.comparer.sequences.clips, "the images were not taken for frames"
        original = documents.read
        documents.read = lambda image, *rest, **named: read.add(image) or original(image, *rest, **named)
        images, began = review._review.index.images, time.perf_counter()
        review.delete(review.boxes(images[len(images) // 2])[0])
        review.findings(images[len(images) // 2])  # It waits for the index.
        seconds = time.perf_counter() - began
        review.undo()
    return seconds, len(read)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder for the datasets, which a later run reuses")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        top, seconds = (args.keep or Path(scratch)) / str(args.images), {}
        for name in ("stills", "frames"):
            if not (top / name).exists():
                write(top / name, args.images, name == "frames")
            shutil.rmtree(top / name / STORE_FOLDER, ignore_errors=True)
            seconds[name] = report_seconds(top / name), report_seconds(top / name)
        rows = [
            [work, *(f"{each:.1f} s" for each in (stills, frames)), f"{frames / stills:.2f}×"]
            for work, stills, frames in zip(
                ("a first report", "the same again"), *seconds.values(), strict=True
            )
        ]
        print_table(
            f"{args.images:,} images of {BOXES_PER_IMAGE} boxes.", ["work", "stills", "frames", "ratio"], rows
        )
        print("\nAn edit takes {:.2f} s, and reads the labels of {} frames.".format(*edit(top / "frames")))


if __name__ == "__main__":
    main()

"""What `--appearance` finds with no detector, what it adds to one, and how its time grows."""

import argparse
import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from ranking import FIRST_REPORTED_SEED, PLANTINGS, SETS
from ranking_data import (
    Planting,
    average_precision,
    errors_shown,
    first_hits,
    print_table,
    write_dataset,
    yolo_set,
)

from hbb2obb_gui import open_review
from hbb2obb_gui.detector.encoder import VECTOR_LENGTH
from hbb2obb_gui.review.appearance import embedding

RECLASSED_AND_STRAY = Planting(mix=(0, 0.03, 0, 0.01), plausible=True)
CASES = ("alone", "detector", "scale")


def trial(photos, root, **options):
    """The hits in the queue's order, the number of errors, and the seconds until it was ready."""
    by_name, start = write_dataset(photos, root), time.monotonic()
    with open_review(root, **options) as review:
        took = time.monotonic() - start
        return first_hits(errors_shown(by_name, review.findings())), sum(each.errors for each in photos), took


def alone(shared, scratch, seeds):
    rows = []
    for name in ("aquarium", "hit-uav"):
        photos = yolo_set(shared / "data" / name)
        trials = [
            trial(RECLASSED_AND_STRAY.plant(photos, seed), scratch / name, model="none", appearance=True)
            for seed in seeds
        ]
        shares = [hits[: round(1.5 * errors)].sum() / errors for hits, errors, _ in trials]
        precision = np.mean([average_precision(hits, errors) for hits, errors, _ in trials])
        rows.append(
            [name, precision, f"{np.mean(shares):.0%}", f"{min(shares):.0%}", f"{trials[0][2]:.0f} s"]
        )
    head = ["set", "average precision", "within 1.5 × the errors", "worst seed", "first run"]
    print_table("No detector; 3% reclassed and 1% strays.", head, rows)


def detector(shared, scratch, seeds):
    photos = {name: load(shared / "data") for name, load in SETS.items()}
    songdo = yolo_set(shared / "data/songdo", "labels_hbb")
    write_dataset(songdo, frames := scratch / "frames")
    command = ["detect", frames, "--model", shared / "models/songdo-nano.pt", "--out", scratch / "found"]
    subprocess.run([sys.executable, "-m", "hbb2obb_gui", *command], check=True, capture_output=True)
    photos["songdo"], rows = yolo_set(frames, "labels_hbb", scratch / "found"), []
    for name, its in photos.items():
        root, precisions = scratch / name, {False: [], True: []}
        for planted in (PLANTINGS["other"].plant(its, seed) for seed in seeds):
            for appearance, results in precisions.items():
                hits, errors, _ = trial(
                    planted, root, predictions=root / "predictions", appearance=appearance
                )
                results.append(average_precision(hits, errors))
        rows.append([name, *map(np.mean, precisions.values())])
    print_table("With a detector, average precision on the other planting.", ["set", "without", "with"], rows)


def scale(shared, scratch, seeds):
    """Random vectors stand in for the network, whose time is the same for every crop."""
    random, rows = np.random.default_rng(0), []
    encoder = mock.Mock(vectors=lambda crops: random.standard_normal((len(crops), VECTOR_LENGTH)))
    for images in (1_000, 10_000):
        root = Path(tempfile.mkdtemp(dir=scratch))
        for number in range(images):
            Image.fromarray(random.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(
                root / f"{number}.jpg"
            )
            boxes = np.column_stack(
                [random.integers(4, size=20), random.uniform(8, 56, (20, 2)), random.uniform(4, 16, (20, 2))]
            )
            np.savetxt(root / f"{number}.txt", boxes, "%d %.1f %.1f %.1f %.1f")
        start = time.monotonic()
        with (
            mock.patch.object(embedding.Embedder, "_encoder", encoder),
            open_review(root, model="none", appearance=True),
        ):
            rows.append([f"{20 * images:,}", f"{time.monotonic() - start:.0f} s"])
    print_table("Everything but the network.", ["boxes", "time"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--seeds", type=int, default=5, help="plantings per set")
    parser.add_argument("--first_seed", type=int, default=FIRST_REPORTED_SEED, help="tune under 1000")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the datasets, and so their crops' vectors"
    )
    args = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        for case in args.only:
            globals()[case](
                args.shared, args.keep or Path(scratch), range(args.first_seed, args.first_seed + args.seeds)
            )


if __name__ == "__main__":
    main()

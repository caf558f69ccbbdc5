"""How many planted label errors `learn` puts at the head of the queue, from random weights.

TXL-PBC gets 5% of its boxes dropped and 3% reclassed. The steps share a work folder:
  learn       plant the errors, run the real command, then score (takes --minutes, on every core)
  all-labels  train one model on every label, for as many steps as a fold had, then score (one core)
  score       read the queues from the `report` command again, without training
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ranking import FIRST_REPORTED_SEED
from ranking_data import DROPPED_AND_RECLASSED, NO_ERROR, txl_pbc
from tqdm import tqdm

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.detector import detect_hbb, save_hbb_annotations
from hbb2obb_gui.detector.learn.crops import Crops
from hbb2obb_gui.detector.learn.loop import DETECTION_OPTIONS, RATE_FROM_RANDOM, new_model, save_model, train
from hbb2obb_gui.detector.learn.plan import choose_scale
from hbb2obb_gui.detector.learn.training_set import rescaled, scaled, scaled_size
from hbb2obb_gui.detector.settings import CACHED_CONFIDENCE

NAMES = ("WBC", "RBC", "Platelets")
PLACES_PER_ERROR = 1.5
TARGET = 0.93


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", nargs="?", default="learn", choices=["learn", "all-labels", "score"])
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "hbb2obb-learn-benchmark")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=FIRST_REPORTED_SEED, help="of the planted errors")
    parser.add_argument("--folds", type=int, help="(default: the command's own choice)")
    args = parser.parse_args()
    data, record = args.shared / "data", args.work / "run.json"
    if not (data / "txl-pbc").is_dir():
        parser.error(f"{data / 'txl-pbc'} doesn't exist. Name its grandparent with --shared.")
    if args.step == "learn" and args.work.exists() and any(args.work.iterdir()):
        parser.error(f"{args.work} holds an earlier run. Score it, delete it, or name another with --work.")
    if args.step != "learn" and not record.exists():
        parser.error(f"{args.work} holds no finished run. Run the step 'learn' first.")

    run = {"seed": args.seed} if args.step == "learn" else json.loads(record.read_text())
    images = sorted(data.glob("txl-pbc/images/*/*.jpg"))
    photos = dict(zip(images, DROPPED_AND_RECLASSED.plant(txl_pbc(data), run["seed"]), strict=True))
    if args.step == "learn":
        run |= learn(write_dataset(args.work / "held-out", photos), args.minutes, args.folds)
        record.write_text(json.dumps(run))
    elif args.step == "all-labels":
        train_on_all_labels(args.work, photos, round(np.mean(run["steps"])))
    score(args.work, photos, run)


def command(*arguments):
    line = [sys.executable, "-m", "hbb2obb_gui", *map(str, arguments)]
    done = subprocess.run(line, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{arguments[0]} ended with status {done.returncode}")
    return done.stdout


def write_dataset(root, photos):
    (root / "images").mkdir(parents=True, exist_ok=True)
    (root / "classes.txt").write_text("\n".join(NAMES))
    for image, photo in photos.items():
        shutil.copyfile(image, root / "images" / image.name)
        save_hbb_annotations(photo.boxes, root / "labels_hbb", image)
    return root


def learn(root, minutes, folds):
    began = time.monotonic()
    options = ["--minutes", minutes, *(["--folds", folds] if folds else [])]
    summary = command("learn", root, "--model", "random", *options)
    steps = re.search(r"\(([\d, ]+) steps\)", summary)[1].split(", ")
    return {
        "minutes": (time.monotonic() - began) / 60,
        "steps": [int(count.replace(",", "")) for count in steps],
        "summary": summary,
    }


def train_on_all_labels(work, photos, steps):
    """The same model, scale and recipe as a fold's, but it has seen each error that it is to find."""
    shapes = [
        rescaled(Boxes.from_rows(each.boxes), (max(each.size),) * 2, (1, 1)) for each in photos.values()
    ]
    scale = choose_scale(Boxes.joined(shapes), np.median([max(photo.size) for photo in photos.values()]))
    images = [scaled(read_image(image), scale.imgsz) for image in photos]
    boxes = [
        rescaled(Boxes.from_rows(each.boxes), each.size, scaled_size(each.size, scale.imgsz))
        for each in photos.values()
    ]
    model, weights = new_model(NAMES), work / "all-labels.pt"
    import torch

    torch.set_num_threads(1)
    crops = Crops(images, boxes, scale.crop, any_way_up=True, seed=0)
    train(model, crops, tqdm(np.arange(steps) / steps, mininterval=10), rate=RATE_FROM_RANDOM)
    save_model(model, weights, scale.imgsz)
    for (path, photo), image in zip(photos.items(), images, strict=True):
        rows = detect_hbb(image, str(weights), scale.imgsz, CACHED_CONFIDENCE, model_kwargs=DETECTION_OPTIONS)
        rows = rescaled(rows, scaled_size(photo.size, scale.imgsz), photo.size)
        save_hbb_annotations(rows, work / "all-labels-predictions", path, scores=rows[:, 5])
    write_dataset(work / "all-labels", photos)


def score(work, photos, run):
    errors = sum(photo.errors for photo in photos.values())
    places = round(PLACES_PER_ERROR * errors)
    print(run["summary"])
    print(f"Seed {run['seed']}: {errors} planted errors. The command took {run['minutes']:.1f} minutes.")
    print(f"Share of them within the first {places} findings (the target is {TARGET:.0%}):")
    print(f"{'':26}{'queue':>8}{'by confidence':>15}{'anywhere':>10}{'findings':>10}")
    sources = {"held-out folds": [work / "held-out"]}
    if (work / "all-labels").is_dir():
        predictions = work / "all-labels-predictions"
        sources["one model on all labels"] = [work / "all-labels", "--predictions", predictions]
    by_name = {f"images/{image.name}": photo for image, photo in photos.items()}
    for title, arguments in sources.items():
        findings = json.loads(command("report", *arguments, "--format", "json"))["findings"]
        queue = sorted(findings, key=lambda finding: -finding["priority"])
        plain = sorted(findings, key=lambda finding: (finding["weak"], -(finding["confidence"] or 0)))
        shares = [count_found(part, by_name) / errors for part in (queue[:places], plain[:places], queue)]
        print(f"{title:26}{shares[0]:8.1%}{shares[1]:15.1%}{shares[2]:10.1%}{len(queue):10}")


def count_found(findings, photos):
    """Each error counts once, however many findings point at it."""
    found = set()
    for finding in findings:
        photo, row = photos[finding["image"]], np.array([finding["class"], *finding["box"]])
        box = -1 if finding["kind"] == "extra" else int(np.abs(photo.boxes - row).sum(axis=1).argmin())
        if (error := photo.error_shown(box, row)) != NO_ERROR:
            found.add((finding["image"], error))
    return len(found)


if __name__ == "__main__":
    main()

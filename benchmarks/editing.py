"""How near to the true boxes a video's boxes come that are smoothed, filled in, followed or oriented."""

import argparse
import logging
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from ranking_data import print_table

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.core.geometry import clip, iou, polygon_iou, to_centres, to_corners
from hbb2obb_gui.findings.tracks.paths import aligned
from hbb2obb_gui.review.tracks.editing import as_added, between, followed

VIDEOS = "pets09-s2l1", "kitti-track-0000"


def overlap(a, b):
    return iou(to_corners(a), to_corners(b))


def write_labels(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{row[0]:.0f} {' '.join(f'{x:.2f}' for x in row[1:])}\n" for row in rows))


def drone_clip(data, root, still, frames=12, cars=5, side=640):
    """A generated flight over a drone's still: it turns, drifts and has noise. Gives the true outlines."""
    random, pixels = np.random.default_rng(0), cv2.imread(str(data / f"songdo/images/{still}.jpg"))
    quads = np.loadtxt(data / f"songdo/labels_obb_gt/{still}.txt")[:, 1:9].reshape(-1, 4, 2)
    centres = quads.mean(axis=1)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    middle = np.sort(apart)[:, cars - 1].argmin()
    quads, truth = quads[apart[middle].argsort()[:cars]], []
    (root / "images").mkdir(parents=True)
    for frame in range(frames):
        view = cv2.getRotationMatrix2D(centres[middle].tolist(), 2.5 * frame, 1)
        view[:, 2] += side / 2 - centres[middle] + (3 * frame, -2 * frame)
        picture = cv2.warpAffine(pixels, view, (side, side)) + random.normal(0, 4, (side, side, 3))
        cv2.imwrite(str(root / f"images/{frame:03}.jpg"), picture.clip(0, 255).astype(np.uint8))
        truth.append(quads @ view[:, :2].T + view[:, 2])
        drawn = np.hstack([truth[-1].min(axis=1), truth[-1].max(axis=1)]) + random.normal(0, 1, (cars, 4))
        write_labels(
            root / f"labels_hbb/{frame:03}.txt", np.column_stack([np.zeros(cars), to_centres(drawn)])
        )
    return np.array(truth)


def jitter(outlines, truth):
    """From frame to frame, the mean change of the error in the angle, in degrees, and in the sides, in %."""
    errors = np.zeros((*truth.shape[:2], 3))
    for at in np.ndindex(*truth.shape[:2]):
        true = Outline.of(truth[at], oriented=True).frame
        fit = aligned(Outline.of(outlines[at], oriented=True).frame, true)
        errors[at] = np.degrees(fit.angle - true.angle), *(100 * np.log(np.divide(fit[2:4], true[2:4])))
    changes = np.abs(np.diff(errors, axis=0))
    return changes[..., 0].mean(), changes[..., 1:].mean()


def oriented(data, scratch):
    rows = []
    for still in ("00164", "04433", "05050"):
        truth = drone_clip(data, root := scratch / still, still)
        for frames, title in (("no", "each alone"), ("yes", "steadied")):
            open_review(root, frames=frames, model="none").close()
            command = sys.executable, "-m", "hbb2obb_gui", "orient", root, "--out", root / frames
            subprocess.run(command, capture_output=True, check=True)
            files = sorted((root / frames).glob("0*.txt"))
            fits = np.array([np.loadtxt(each)[:, 1:9].reshape(-1, 4, 2) for each in files])
            fit = polygon_iou(fits.reshape(-1, 4, 2), truth.reshape(-1, 4, 2)).mean()
            rows.append([still, title, fit, *jitter(fits, truth)])
    print_table("orient, on generated flights", ["still", "fits", "IoU", "angle °", "sides %"], rows)


def true_tracks(video, every):
    """By id and frame, the class and the bounds."""
    size, tracks = cv2.imread(str(min((video / "images").iterdir()))).shape[1::-1], defaultdict(dict)
    count = len(list((video / "images").iterdir()))
    for frame, track, left, top, width, height, _, class_id, _ in np.loadtxt(video / "gt.txt", delimiter=","):
        bounds = to_centres(clip([left, top, left + width, top + height], size))
        if (frame - 1) % every == 0 and frame <= count and bounds[2:].min() > 0:
            tracks[track][int(frame - 1) // every] = np.append(class_id - 1, bounds)
    return tracks


def opened(video, scratch, every, labelled=(), **options):
    """A copy of every Nth frame, with the labels of these tracks."""
    root = Path(tempfile.mkdtemp(dir=scratch))
    (root / "images").mkdir()
    shutil.copyfile(video / "names.txt", root / "names.txt")
    images = sorted((video / "images").iterdir())[::every]
    for frame, image in enumerate(images):
        shutil.copyfile(image, root / "images" / image.name)
        write_labels(
            root / f"labels_hbb/{image.stem}.txt", [each[frame] for each in labelled if frame in each]
        )
    return open_review(root, frames="yes", **options), [f"images/{each.name}" for each in images]


def smoothing(data, scratch):
    """With no labels, each series of detections that lies on a true track is accepted."""
    rows = []
    for name, every in product(VIDEOS, (1, 3)):
        tracks, scores, fills = true_tracks(data / name, every).values(), defaultdict(list), []
        review, images = opened(data / name, scratch, every, predictions=data / name / "predictions")
        with review:
            all_series = {each[0]: each for each in map(review.series, review.findings()) if len(each) > 2}
            for series in all_series.values():
                raw = {images.index(each.image): each.box for each in series}
                placed = as_added(review._review, series)
                new = {images.index(each.image): each.box.bounds for each in placed}
                track, frames = max(
                    ((t, [f for f in raw if f in t and overlap(raw[f], t[f][1:]) >= 0.3]) for t in tracks),
                    key=lambda each: len(each[1]),
                )
                if len(frames) < 3:
                    continue
                true = np.array([track[f][1:] for f in frames])
                fills += [max(overlap(new[f], t[f][1:]) for t in tracks if f in t) for f in new.keys() - raw]
                for title, boxes in (("raw", raw), ("new", new)):
                    own = np.array([boxes[f] for f in frames])
                    steps = np.diff(to_corners(own) - to_corners(true), axis=0)[np.diff(frames) == 1]
                    scores["iou", title] += overlap(own, true).tolist()
                    scores["wobble", title] += np.abs(steps).mean(axis=1).tolist()
            longest, start = max(all_series.values(), key=len), time.process_time()
            review.accept(longest)
            taken = f"{len(longest)} frames in {time.process_time() - start:.1f} s"
        means = [np.mean(scores[each]) for each in product(("iou", "wobble"), ("raw", "new"))]
        rows.append([name, str(every), *means, f"{len(fills)} at {np.mean(fills or [np.nan]):.2f}", taken])
    header = ["video", "every", "IoU", "smoothed", "wobble px", "smoothed", "filled, IoU", "accepting"]
    print_table("Accepting a series", header, rows)


def keyframes(review, images, track, frames):
    """Draws the track's box in these frames."""
    for frame in frames:
        review.add(images[frame], int(track[frame][0]), track[frame][1:])
    return [review.boxes(images[frame])[-1] for frame in frames]


def without_each_track(video, scratch, every):
    """Gives a review in which the others are labelled, as they may cross its way."""
    tracks = list(true_tracks(video, every).values())
    for track in tracks:
        review, images = opened(video, scratch, every, [t for t in tracks if t is not track], model="none")
        with review:
            yield review, images, track


def filling(data, scratch, stride=1, apart=20):
    rows = []
    for name in VIDEOS:
        scores, taken = [], 0
        for review, images, track in without_each_track(data / name, scratch, 1):
            for start in [f for f in track if all(f + at in track for at in range(apart + 1))][::stride]:
                true = np.array([track[start + at][1:] for at in range(apart + 1)])
                placed = between(review._review, *keyframes(review, images, track, (start, start + apart)))
                new = {each.image: each.box.bounds for each in placed if not each.moves}
                own = [new.get(image, np.zeros(4)) for image in images[start + 1 : start + apart]]
                line = np.linspace(true[0], true[-1], apart + 1)[1:-1]
                scores.append([overlap(each, true[1:-1]).mean() for each in (line, own)])
                taken += len(new) < apart - 1
                review.undo(), review.undo()
        scores = np.array(scores)
        rows.append([name, str(len(scores)), *scores.mean(axis=0), (scores[:, 1] >= 0.8).mean(), str(taken)])
    header = ["video", "stretches", "straight line", "filled in", "share at 0.8", "took another's box"]
    print_table(f"Mean IoU between two boxes {apart} frames apart", header, rows)


def following(data, scratch):
    """A run has drifted if it goes on for five frames in which it overlaps its object by under 0.3."""
    rows = []
    for name in VIDEOS:
        runs = []
        for review, images, track in without_each_track(data / name, scratch, 1):
            for start in list(track)[5:-10:20]:
                placed = followed(review._review, *keyframes(review, images, track, [start]))
                true = (track.get(images.index(each.image), np.zeros(5))[1:] for each in placed)
                runs.append(np.array([overlap(a.box.bounds, b) for a, b in zip(placed, true, strict=True)]))
                review.undo()
        drifted = np.mean([(each < 0.3).sum() >= 5 for each in runs])
        rows.append(
            [name, str(len(runs)), np.median(list(map(len, runs))), np.concatenate(runs).mean(), drifted]
        )
    print_table("Following by pixels", ["video", "runs", "median frames", "IoU", "drifted"], rows)


def main():
    cases = {each.__name__: each for each in (smoothing, filling, following, oriented)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--stride", type=int, default=1, help="fill in only every Nth stretch")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    cases["filling"] = partial(filling, stride=args.stride)
    for name in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](args.shared / "data", Path(scratch))


if __name__ == "__main__":
    main()

"""The queue on videos with planted errors, through `open_review`: by the box, and by the track."""

import argparse
import logging
import shutil
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import permutations, product
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from ranking_data import print_table

from hbb2obb_gui import open_review
from hbb2obb_gui.core.geometry import area, clip, iou, to_centres, to_corners
from hbb2obb_gui.findings.tracks import linking

VIDEOS = ("pets09-s2l1", "kitti-track-0000")
ADDING, RECLASSING = ("extra", "gap"), ("conflict", "flicker")
SAME_OBJECT = 0.3  # The IoU from which a proposed box is about a missing one.


@dataclass(frozen=True)
class Video:
    """Its true boxes, one row each."""

    images: list
    frame: np.ndarray
    track: np.ndarray
    classes: np.ndarray
    bounds: np.ndarray
    detections: list  # For each frame, the text of its predictions.
    options: dict

    @classmethod
    def read(cls, folder):
        images, rows = sorted((folder / "images").iterdir()), np.loadtxt(folder / "gt.txt", delimiter=",")
        with Image.open(images[0]) as first:
            corners = clip(np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]), first.size)
        frame, track, classes = rows[area(corners) > 0][:, [0, 1, 7]].astype(int).T
        files = (folder / "predictions" / f"{image.stem}.txt" for image in images)
        detections = [file.read_text() if file.exists() else "" for file in files]
        return cls(
            images, frame - 1, track, classes - 1, to_centres(corners[area(corners) > 0]), detections, {}
        )

    @classmethod
    def read_kitti(cls, file, scratch):
        """One of the files in KITTI tracking's `label_02`, with blank frames, and so no camera motion."""
        rows = np.array([line.split() for line in file.read_text().splitlines() if "DontCare" not in line])
        frame, track = rows[:, :2].astype(int).T
        images = [scratch / f"{number:06}.png" for number in range(frame.max() + 1)]
        for image in images:
            if not image.exists():
                Image.new("1", (1242, 376)).save(image)
        classes, bounds = (
            np.unique(rows[:, 2], return_inverse=True)[1],
            to_centres(rows[:, 6:10].astype(float)),
        )
        return cls(images, frame, track, classes, bounds, [""] * len(images), {"frames": "yes"})

    def every(self, step):
        kept = self.frame % step == 0
        columns = self.frame[kept] // step, self.track[kept], self.classes[kept], self.bounds[kept]
        return Video(self.images[::step], *columns, self.detections[::step], self.options)


@dataclass(frozen=True)
class Planted:
    truth: Video
    classes: np.ndarray
    bounds: np.ndarray
    dropped: np.ndarray

    @property
    def errors(self):
        return (
            self.dropped
            | (self.classes != self.truth.classes)
            | (self.bounds != self.truth.bounds).any(axis=1)
        )

    def write(self, root, ids=False):
        truth = self.truth
        shutil.rmtree(root, ignore_errors=True)
        for folder in ("images", "labels_hbb", "predictions"):
            (root / folder).mkdir(parents=True)
        (root / "names.txt").write_text("".join(f"class{each}\n" for each in range(_class_count(truth))))
        for frame, image in enumerate(truth.images):
            shutil.copyfile(image, root / "images" / image.name)
            rows = np.column_stack([self.classes, self.bounds, *([truth.track] if ids else [])])
            rows = rows[(truth.frame == frame) & ~self.dropped]
            np.savetxt(root / "labels_hbb" / f"{image.stem}.txt", rows, ["%d", *["%.2f"] * 4, *["%d"] * ids])
            (root / "predictions" / f"{image.stem}.txt").write_text(truth.detections[frame])

    def error_of(self, finding):
        """The row of the error that accepting the finding would mend, or None."""
        frame = [each.name for each in self.truth.images].index(Path(finding.image).name)
        rows = np.flatnonzero((self.truth.frame == frame) & (self.dropped == (finding.kind in ADDING)))
        overlap = iou(to_corners(self.bounds[rows]), to_corners(finding.box))
        if overlap.max(initial=0) < (SAME_OBJECT if finding.kind in ADDING else 0.99):
            return None
        row = int(rows[overlap.argmax()])
        if finding.kind in RECLASSING:
            return row if self.classes[row] != self.truth.classes[row] == finding.detected_class else None
        is_shifted = (self.bounds[row] != self.truth.bounds[row]).any()
        return row if finding.kind in ADDING or is_shifted else None


def _class_count(video):
    return max(video.classes.max() + 1, 2)


def by_box(video, random):
    """3% of the boxes are dropped, 2% shifted by a quarter to 0.6 of their sides, and 2% reclassed."""
    count, classes, bounds = len(video.frame), video.classes.copy(), video.bounds.copy()
    fate = random.choice(4, count, p=(0.93, 0.03, 0.02, 0.02))
    angle = random.uniform(0, 2 * np.pi, count)
    shift = (
        np.column_stack([np.cos(angle), np.sin(angle)])
        * random.uniform(0.25, 0.6, (count, 1))
        * bounds[:, 2:]
    )
    bounds[fate == 2, :2] += shift[fate == 2]
    classes[fate == 3] += random.integers(1, _class_count(video), (fate == 3).sum())
    return Planted(video, classes % _class_count(video), bounds, fate == 1)


def by_track(video, random):
    """One track is missing, one lacks its last 40%, one lacks 20 frames, and one has the wrong class."""
    ids, lengths = np.unique(video.track, return_counts=True)
    missing, short, holed, wrong = random.permutation(ids[lengths >= min(20, np.sort(lengths)[-4])])[:4]
    dropped, classes = video.track == missing, video.classes.copy()
    rows = np.flatnonzero(video.track == short)
    dropped[rows[round(0.6 * len(rows)) :]] = True
    rows = np.flatnonzero(video.track == holed)
    dropped[rows[len(rows) // 3 : min(len(rows) // 3 + 20, len(rows) - 3)]] = True
    classes[video.track == wrong] += 1
    return Planted(video, classes % _class_count(video), video.bounds, dropped)


def head_of_the_queue(planted, root, ids):
    """The share of the errors that the first 1.5 × (number of errors) findings hold, with no detector."""
    planted.write(root, ids)
    with open_review(root, model="none", **planted.truth.options) as review:
        head = review.findings()[: round(1.5 * planted.errors.sum())]
    return len(set(map(planted.error_of, head)) - {None}) / planted.errors.sum()


def looks(planted, root, **options):
    """The looks that mend half of the errors that have a finding, and the share of odd ones in series."""
    planted.write(root)
    options = planted.truth.options | options
    with open_review(root, predictions=root / "predictions", **options) as review:
        findings, by_series = review.findings(), defaultdict(Counter)
        wanted = set(map(planted.error_of, findings)) - {None}
        seen = set()
        for finding in findings:
            if finding not in seen:
                seen.update(series := review.series(finding))
                by_series[finding].update(planted.error_of(each) is None for each in series)
        differing = sum(each.total() - max(each.values()) for each in by_series.values()) / len(findings)
        mended, count = set(), 0
        while 2 * len(mended) < len(wanted) and (finding := review.next()):
            series, count = review.series(finding), count + 1
            errors = [planted.error_of(each) for each in series]
            mended.update(set(errors) - {None})
            for act, is_error in ((review.reject, False), (review.accept, True)):
                if chosen := [
                    each
                    for each, error in zip(series, errors, strict=True)
                    if (error is not None) == is_error
                ]:
                    act(chosen)
    return count, differing, len(wanted) / planted.errors.sum(), len(findings), len(by_series)


def measure(videos, seeds, only):
    with tempfile.TemporaryDirectory() as scratch:
        root, by_boxes, by_tracks = Path(scratch) / "video", [], []
        for name, whole in videos.items():
            for step in (1, 3):
                video, title = whole.every(step), [name, "all" if step == 1 else "every third"]
                if "boxes" in only:
                    planted = [by_box(video, np.random.default_rng(seed)) for seed in seeds]
                    shares = [
                        [head_of_the_queue(each, root, ids) for each in planted] for ids in (False, True)
                    ]
                    clean = replace(
                        planted[0], classes=video.classes, bounds=video.bounds, dropped=video.frame < 0
                    )
                    clean.write(root)
                    with open_review(root, model="none", **video.options) as review:
                        false = sum(each.kind not in ("duplicate", "outside") for each in review.findings())
                    by_boxes.append(
                        [*title, np.mean(shares[0]), min(shares[0]), np.mean(shares[1]), str(false)]
                    )
                if "tracks" in only:
                    planted = [by_track(video, np.random.default_rng(seed)) for seed in seeds]
                    ours = np.array([looks(each, root) for each in planted])
                    stills = np.median([looks(each, root, frames="no")[0] for each in planted])
                    counts = np.median(ours[:, 0]), ours[:, 0].max(), stills, *ours[:, 3:].mean(axis=0)
                    by_tracks.append(
                        [*title, *(f"{each:.0f}" for each in counts), *ours[:, 1:3].mean(axis=0)]
                    )
    header = [
        "video",
        "frames",
        "errors in the head of the queue",
        "worst seed",
        "with ids",
        "findings, unplanted",
    ]
    print_table("Errors by the box, with no detector.", header, by_boxes)
    header = ["video", "frames", "looks: median", "most", "as stills", "findings", "questions"]
    print_table(
        "Errors by the track.", [*header, "differ from their series", "errors with a finding"], by_tracks
    )


def cross(videos, seeds, root):
    """Each video, with the linking's two main distances as they do best on the other."""
    grid, shares = list(product((0.2, 0.3, 0.4), (0.45, 0.6, 0.8))), {}
    for (name, video), (sure, near) in product(videos.items(), grid):
        with mock.patch.multiple(linking, _SURE=sure, _NEAR=near):
            shares[name, sure, near] = [
                np.mean(
                    [
                        head_of_the_queue(by_box(video.every(step), np.random.default_rng(seed)), root, False)
                        for seed in seeds
                    ]
                )
                for step in (1, 3)
            ]
    rows = []
    for name, other in permutations(videos):
        best = max(grid, key=lambda each, other=other: sum(shares[other, *each]))
        rows.append([name, str(best), *shares[name, *best]])
    print_table(
        "With settings chosen on the other video.", ["video", "sure, near", "all", "every third"], rows
    )


def held_out(files, seeds, scratch):
    rows = []
    for file, step in product(files, (1, 3)):
        planted = by_box(Video.read_kitti(file, scratch).every(step), np.random.default_rng(seeds[0]))
        shares = [head_of_the_queue(planted, scratch / "video", ids) for ids in (False, True)]
        rows.append([step, planted.errors.sum(), *shares])
    by_step = np.array(rows).reshape(-1, 2, 4).swapaxes(0, 1)
    table = [
        [
            f"{each[0, 0]:.0f}",
            f"{each[:, 1].sum():.0f}",
            *np.average(each[:, 2:], 0, each[:, 1]),
            each[:, 2].min(),
        ]
        for each in by_step
    ]
    print_table(
        "Further KITTI sequences.", ["step", "errors", "in the head", "with ids", "worst sequence"], table
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--seeds", type=int, default=10, help="how many, from 1000")
    parser.add_argument(
        "--only", nargs="+", choices=("boxes", "tracks", "cross"), default=("boxes", "tracks")
    )
    parser.add_argument("--kitti", nargs="+", type=Path, help="measure these label files instead")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    videos = {name: Video.read(args.shared / "data" / name) for name in VIDEOS}
    seeds = range(1000, 1000 + args.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        if args.kitti:
            held_out(args.kitti, seeds, Path(scratch))
        elif "cross" in args.only:
            cross(videos, seeds, Path(scratch) / "video")
        else:
            measure(videos, seeds, args.only)


if __name__ == "__main__":
    main()

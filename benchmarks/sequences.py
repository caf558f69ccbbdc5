"""Which real images are judged to be frames, and what judging costs in a large dataset.

    python benchmarks/sequences.py [--videos DIR...] [--stills DIR...]

Each further folder holds the images of one video, or only stills. The large datasets are hard links to real
images, which run to and fro. Times are the processor's, summed over the threads.
"""

import argparse
import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from hbb2obb_gui.core.clips import STILL, carried
from hbb2obb_gui.core.geometry import iou, to_corners
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.dataset.folders import inside, naturally_sorted
from hbb2obb_gui.dataset.frames.judging import find_sequences
from hbb2obb_gui.dataset.frames.links import Links
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES

FIXED, MOVING = "pets09-s2l1", "kitti-track-0000"
STILLS = (
    *(
        "aquarium",
        "padilla-voc",
        "txl-pbc",
        "bccd-voc",
        "cartucho-map",
        "roboflow-cones",
        "obb-houses-courts",
    ),
    *("obb-hit-uav", "songdo", "labelimg-cars"),
)
MIXED = ("hit-uav", "aerial-cars")  # Random samples of videos' frames.
STEPS = (1, 3, 10)


def images_in(folder):
    files = (path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    return naturally_sorted([path.relative_to(folder).as_posix() for path in files])


def judge(title, folder, images, memory=None):
    links, start = Links(partial(inside, folder), SILENT, memory), time.process_time()
    clips = find_sequences(images, links).clips
    lengths = sorted(map(len, clips), reverse=True)
    print(
        f"{title:42} {len(images):7,} images, {sum(lengths):7,} in {len(clips):4,} clips {lengths[:4]!s:24} "
        f"{sum(int((clip.motions != STILL).any(axis=1).sum()) for clip in clips):5,} motions, "
        f"{len(links.used):5,} pairs, {time.process_time() - start:5.1f} s",
        flush=True,
    )
    return clips, links.memory


def overlaps(clips, folder):
    """The mean IoU of an object's true boxes in successive frames, without and with the camera's motion."""
    rows = np.loadtxt(folder / "gt.txt", delimiter=",")
    boxes = {(int(row[0]), int(row[1])): np.r_[row[2:4] + row[4:6] / 2, row[4:6]] for row in rows}
    found = []
    for clip in clips:
        frames = [int(Path(image).stem) for image in clip.images]
        for before, frame, motion in zip(frames, frames[1:], clip.motions[1:], strict=False):
            for track in np.unique(rows[:, 1]):
                if (before, track) in boxes and (frame, track) in boxes:
                    earlier, later = boxes[before, track], to_corners(boxes[frame, track])
                    moved = carried(earlier[None], motion[None])[0]
                    found.append([iou(to_corners(each), later) for each in (earlier, moved)])
    return np.mean(found, axis=0)


def large(data, scratch, count):
    def copies(name, flip=None):
        for number, image in enumerate(images_in(data / name)):
            target = scratch / f"{name}-{flip}-{number}.jpg"
            if flip is None:
                shutil.copyfile(data / name / image, target)
            else:
                cv2.imwrite(str(target), cv2.flip(cv2.imread(str(data / name / image)), flip))
            yield target

    def to_and_fro(files, at):
        return files[abs(at % (2 * len(files) - 2) - len(files) + 1)]

    fixed, moving, stills = (list(copies(name)) for name in (FIXED, MOVING, "aquarium"))
    cameras = fixed, list(copies(FIXED, 0)), list(copies(FIXED, 1))
    cases = {
        "stills": lambda at: (f"{at}", stills[at * 37 % len(stills)]),
        "a fixed camera": lambda at: (f"{at}", to_and_fro(fixed, at)),
        "a moving camera": lambda at: (f"{at}", to_and_fro(moving, at)),
        "fixed, a cut every 1,000": lambda at: (f"{at}", to_and_fro(cameras[at // 1000 % 3], at)),
        "fixed, a video for each 200": lambda at: (f"v{at // 200}/{at}", to_and_fro(fixed, at)),
        "moving, a video for each 200": lambda at: (f"v{at // 200}/{at}", to_and_fro(moving, at)),
    }
    for title, place in cases.items():
        folder, images = scratch / "large", []
        for name, file in map(place, range(count)):
            images.append(f"{name}.jpg")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(file, folder / images[-1])
        judge("  again", folder, images, judge(title, folder, images)[1])
        shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--videos", type=Path, nargs="+", default=[], metavar="DIR")
    parser.add_argument("--stills", type=Path, nargs="+", default=[], metavar="DIR")
    parser.add_argument("--images", type=int, default=100_000, help="in each large dataset; 0 for none")
    args = parser.parse_args()
    data = args.shared / "data"
    for folder in (data / FIXED, data / MOVING, *args.videos):
        for step in STEPS:
            clips, _ = judge(f"{folder.name}, every {step}", folder, images_in(folder)[::step])
            if folder.name == MOVING:
                print(
                    "  IoU from frame to frame: {:.2f}, and with the motion {:.2f}".format(
                        *overlaps(clips, folder)
                    )
                )
    for folder in (*(data / name for name in STILLS + MIXED), *args.stills):
        judge(folder.name, folder, images_in(folder))
    if args.images:
        with tempfile.TemporaryDirectory() as scratch:
            large(data, Path(scratch), args.images)


if __name__ == "__main__":
    main()

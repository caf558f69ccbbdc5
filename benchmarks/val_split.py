"""How well the val split of an export keeps scenes apart, beside a random one, and how long it takes."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbb2obb_gui.core.geometry import Mask
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.collection import Collection, LabelledImage, Notes
from hbb2obb_gui.dataset.frames import Frames
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.dataset.scenes import NEAR_IDENTICAL, fingerprint
from hbb2obb_gui.tasks.exchange.exporting import read_items
from hbb2obb_gui.tasks.exchange.validation import with_validation

VIDEOS = ("pets09-s2l1", "kitti-track-0000")
STILLS = ("aquarium", "hit-uav", "bccd-voc", "songdo")
TIMED_IMAGES = 4_000


def unsplit(root: Path) -> list[LabelledImage]:
    return [replace(item, split="") for item in read_items(open_dataset(root), Notes(), SILENT)]


def held_out(items: list[LabelledImage]) -> Mask:
    names = list(map(str, range(max(item.boxes.classes.max(initial=0) for item in items) + 1)))
    return np.array(
        [
            each.split == "val"
            for each in with_validation(Collection(names, items), 0.2, Frames.AUTO, SILENT).items
        ]
    )


def sets(data: Path) -> Iterator[tuple[str, list[LabelledImage], bool]]:
    for name in VIDEOS:
        frames = unsplit(data / name)
        for step in (1, 3, 5, 10):
            yield f"{name}, every {step}", frames[::step], True
    for name in STILLS:
        yield name, unsplit(data / name), False


def report(name: str, items: list[LabelledImage], is_video: bool) -> None:
    ours = held_out(items)
    random = np.random.default_rng(0).permutation(ours)
    prints = np.array([fingerprint(read_image(item.image)) for item in items if item.image])
    twins = [
        int(((prints[val] @ prints[~val].T) >= NEAR_IDENTICAL).any(axis=1).sum()) for val in (ours, random)
    ]
    cuts = [int((val[1:] != val[:-1]).sum()) for val in (ours, random)]
    every, in_train, in_val = (
        {each for at in np.flatnonzero(side) for each in items[at].boxes.classes.tolist()}
        for side in (ours | ~ours, ~ours, ours)
    )
    print(
        f"{name:28} val {ours.sum():3} of {len(items):3}; "
        f"classes in both {len(in_train & in_val)} of {len(every)}; "
        f"val images with a twin in train {twins[0]} (random {twins[1]})",
        f"; neighbours on two sides {cuts[0]} (random {cuts[1]})" if is_video else "",
    )


def time_it(items: list[LabelledImage]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        many = []
        for number in range(TIMED_IMAGES):
            item = items[number % len(items)]
            assert item.image
            path = Path(shutil.copyfile(item.image, Path(folder, f"{number}.jpg")))
            many.append(replace(item, image=path, name=item.name.with_name(path.name)))
        start = time.perf_counter()
        held_out(many)
        print(f"{TIMED_IMAGES:,} images of {items[0].size}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    folder = parser.parse_args().shared / "data"
    for each in sets(folder):
        report(*each)
    time_it(unsplit(folder / "hit-uav"))

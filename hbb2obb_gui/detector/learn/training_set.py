"""The training set: images decoded and shrunk once, into one file that all the trainers map."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import Image, read_image
from hbb2obb_gui.dataset.near_identical import Fingerprint, fingerprint
from hbb2obb_gui.detector.learn.examples import Example

CAPACITY = 2_000_000_000  # Bytes of pixels. A short training gets through no more than this.
_FEWEST_KEPT = 4
_PIXELS, _INDEX = "pixels.bin", "pixels.npz"


def scaled_size(size: Size, imgsz: int) -> Size:
    width, height = (max(1, round(side * imgsz / max(size))) for side in size)
    return width, height


def scaled(image: Image, imgsz: int) -> Image:
    """The image as the model sees it, in training and in detection alike."""
    size = scaled_size((image.shape[1], image.shape[0]), imgsz)
    method = cv2.INTER_AREA if imgsz < max(image.shape[:2]) else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, size, interpolation=method), dtype=np.uint8)


def rescaled(boxes: Boxes, old: Size, new: Size) -> Boxes:
    return replace(boxes, bounds=boxes.bounds * np.tile(np.divide(new, old), 2))


@dataclass(frozen=True)
class Written:
    """What was written. An image is known by its position among the examples."""

    fingerprints: dict[int, Fingerprint]  # Of every labelled image that could be decoded.
    kept: set[int]  # Those that the training set had room for.
    faults: list[str]  # The error of each image that couldn't be decoded.


def write_training_set(
    folder: Path,
    root: Path,
    examples: Sequence[Example],
    classes: Sequence[int],
    imgsz: int,
    threads: int,
    progress: Progress,
) -> Written:
    """Boxes are numbered by their class's position in `classes`, which is sorted."""
    labelled = {number: each.boxes for number, each in enumerate(examples) if each.boxes is not None}
    kept = _images_that_fit(examples, labelled, imgsz)

    def load(number: int) -> tuple[Fingerprint, Image | None] | InputError:
        try:
            image = scaled(read_image(root / examples[number].image), imgsz)
        except InputError as error:
            return error
        return fingerprint(image), image if number in kept else None

    fingerprints, index, boxes, faults = {}, [], list[Boxes](), []
    pool = ThreadPoolExecutor(threads)
    try:
        with (folder / _PIXELS).open("wb") as stream:
            for done, (number, loaded) in enumerate(zip(labelled, pool.map(load, labelled), strict=True)):
                progress(f"Reading the images ({done / len(labelled):.0%})")
                if isinstance(loaded, InputError):
                    faults.append(str(loaded))
                    continue
                fingerprints[number], image = loaded
                if image is not None:
                    height, width = image.shape[:2]
                    index.append((number, stream.tell(), height, width, len(labelled[number])))
                    stream.write(image.data)
                    boxes.append(rescaled(labelled[number], examples[number].size, (width, height)))
    finally:
        pool.shutdown(cancel_futures=True)
    table = Boxes.joined(boxes)
    table = table.with_classes(np.searchsorted(classes, table.classes))
    np.savez(folder / _INDEX, index=np.array(index, dtype=np.int64).reshape(-1, 5), boxes=table.rows())
    return Written(fingerprints, {row[0] for row in index}, faults)


def _images_that_fit(examples: Sequence[Example], labelled: dict[int, Boxes], imgsz: int) -> set[int]:
    """All the labelled images, or a random choice that fills CAPACITY and favours those with boxes."""
    draws = np.random.default_rng(0).random(len(examples))
    order = sorted(labelled, key=lambda number: draws[number] * (1 if len(labelled[number]) else 10))
    sizes = [3 * np.prod(scaled_size(examples[number].size, imgsz)) for number in order]
    return set(order[: max(_FEWEST_KEPT, int(np.searchsorted(np.cumsum(sizes), CAPACITY)))])


def read_training_set(folder: Path, wanted: Iterable[int]) -> tuple[list[Image], list[Boxes]]:
    """The images and boxes of those of the `wanted` examples that were kept."""
    chosen = set(wanted)
    pixels = np.memmap(folder / _PIXELS, np.uint8, "r")
    with np.load(folder / _INDEX) as stored:
        index, table = stored["index"], stored["boxes"]
    images, boxes = list[Image](), []
    for (number, start, height, width, _), rows in zip(
        index.tolist(), np.split(table, np.cumsum(index[:-1, 4])), strict=True
    ):
        if number in chosen:
            images.append(pixels[start : start + 3 * height * width].reshape(height, width, 3))
            boxes.append(Boxes.from_rows(rows))
    return images, boxes


def delete_training_set(folder: Path) -> None:
    for name in (_PIXELS, _INDEX):
        (folder / name).unlink(missing_ok=True)

"""The window's child process that finds the object in a box, or at a point."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Box
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.files import file_stamp
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.geometry import Floats
from hbb2obb_gui.orient.models import SamChoice
from hbb2obb_gui.processes import Parent
from hbb2obb_gui.progress import Progress


class Prompt(NamedTuple):
    serial: int
    image: Path
    seen: Floats  # The corners of what is on screen.
    boxes: Floats | None
    point: Floats | None


class Reply(NamedTuple):
    serial: int
    boxes: list[Box | None]  # Each with the object's own bounds, and its oriented outline.


def main(parent: Parent, model: SamChoice) -> None:
    """Takes prompts. Sends the steps of loading, and then replies."""
    parent.listen()
    segmenter = model.load(Progress(lambda *step: parent.send(step)))
    pixels_of = lru_cache(1)(lambda path, stamp: read_image(path))
    while True:
        prompt: Prompt = parent.inbox.get()
        if parent.inbox.empty():  # Or the annotator has asked for something else meanwhile.
            key = prompt.image, file_stamp(prompt.image)
            found = segmenter.snap(key, pixels_of(*key), prompt.seen, boxes=prompt.boxes, point=prompt.point)
            boxes = [
                Box(NONE, np.array(each.bounds), outline=each.outline) if each else None for each in found
            ]
            parent.send(Reply(prompt.serial, boxes))

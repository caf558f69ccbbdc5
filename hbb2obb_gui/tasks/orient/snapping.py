"""The window's child process that finds the object in a box, or at a point."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.jobs import Channel
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.tasks.orient.models import SamChoice


class Prompt(NamedTuple):
    serial: int
    image: Path
    places: Floats  # Rows of x y, or of xc yc w h.


class Reply(NamedTuple):
    serial: int
    boxes: list[Box | None]  # Each with the object's own bounds, and its oriented outline.


def answer_prompts(model: SamChoice, channel: Channel) -> None:
    """Sends a Reply to each Prompt that is still the latest."""
    segmenter = model.load(channel)
    snapper_of = lru_cache(1)(lambda path, stamp: segmenter.snapper(read_image(path)))
    while True:
        prompt: Prompt = channel.inbox.get()
        found: list[Box | None] = []
        for place in prompt.places:
            if not channel.inbox.empty():  # The annotator has asked for something else meanwhile.
                break
            snapper = snapper_of(prompt.image, file_stamp(prompt.image))
            found.append(snapper.at_point(place) if len(place) == 2 else snapper.in_box(place))
        else:
            channel.send(Reply(prompt.serial, found))

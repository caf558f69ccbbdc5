"""A dataset's sequences, which are judged once and then taken from the cache."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hbb2obb_gui.core.clips import STILL, Clip, Sequences
from hbb2obb_gui.core.progress import Progress

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review


def known_sequences(review: "Review", images: Sequence[str]) -> Sequences | None:
    """They, if no picture has to be decoded to tell."""
    return None


def judge_sequences(review: "Review", images: Sequence[str], progress: Progress) -> Sequences:
    """`images` are all of the dataset's, in its order."""
    if len(images) < 3 or not all(each.rsplit("/")[-1].split(".")[0].isdecimal() for each in images):
        return Sequences()
    return Sequences(
        [Clip(list(images), np.arange(len(images), dtype=float), np.tile(STILL, (len(images), 1)))]
    )

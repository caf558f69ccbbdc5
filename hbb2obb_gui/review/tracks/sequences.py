"""A dataset's sequences. The cache remembers how its pictures are alike, so they are decoded only once."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from hbb2obb_gui.core.clips import Sequences
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.folders import inside
from hbb2obb_gui.dataset.frames.judging import find_sequences
from hbb2obb_gui.dataset.frames.links import Links, Memory
from hbb2obb_gui.store.cache import CacheKind

if TYPE_CHECKING:
    from hbb2obb_gui.review.review import Review

_LINKS = CacheKind("links", 1)  # One entry, with every pair that the latest judgement asked for.


def judge_sequences(review: "Review", images: Sequence[str], progress: Progress) -> Sequences:
    """`images` are all of the dataset's, in its order."""
    links = Links(partial(inside, review.dataset.root), progress, _remembered(review))
    remembered = len(links.memory)
    try:
        sequences = find_sequences(images, links, review.dataset.frames)
        if len(links.memory) > remembered:
            links.memory, remembered = links.used, 0
        return sequences
    finally:  # A judgement that was stopped goes on from here.
        if len(links.memory) > remembered:
            review.store.cache.put(_LINKS, "", msgspec.msgpack.encode(links.memory))


def _remembered(review: "Review") -> Memory:
    try:
        return msgspec.msgpack.decode(review.store.cache.get(_LINKS, "") or b"", type=Memory)
    except msgspec.DecodeError:
        return {}

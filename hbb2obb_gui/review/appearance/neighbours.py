"""The labelled crops that a crop looks most like."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.findings.looks import LOOK, Looks
from hbb2obb_gui.review.stored_looks import VERSION
from hbb2obb_gui.store.cache import Cache, CacheKind, Entry

_EXAMPLES = CacheKind("examples", VERSION)


def store_examples(cache: Cache, looks: Looks, images: Sequence[str]) -> None:
    labelled = np.flatnonzero(looks["class_id"] >= 0)
    names = json.dumps([images[each] for each in labelled.tolist()]).encode()
    cache.put_many(_EXAMPLES, {"looks": Entry(looks[labelled].tobytes()), "images": Entry(names)})


class Examples:
    def __init__(self, cache: Cache) -> None:
        records = cache.get_many(_EXAMPLES, ["looks", "images"])
        is_whole = len(records) == 2
        self._looks = np.frombuffer(records["looks"].data if is_whole else b"", LOOK)
        self._images: list[str] = json.loads(records["images"].data) if is_whole else []
        self._vectors = self._looks["vector"].astype(np.float32)

    def __len__(self) -> int:
        return len(self._looks)

    def nearest(self, look: Looks) -> Iterator[tuple[str, Box]]:
        """The most similar crops first: one from each group of near-identical images but the look's own."""
        groups = {int(look["group"])}
        for place in np.argsort(-(self._vectors @ look["vector"].astype(np.float32))).tolist():
            if (other := self._looks[place])["group"] not in groups:
                groups.add(int(other["group"]))
                yield self._images[place], Box(int(other["class_id"]), other["box"].astype(np.float64))

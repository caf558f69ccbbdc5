"""The segmenter's two uses: fitting a dataset's boxes through the cache, and snapping in the window."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import bytes_hash, file_stamp
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.jobs import Channel
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.detector.segmenter.fits import Fit
from hbb2obb_gui.review.settings import anchored_model
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.cache import CacheKind
from hbb2obb_gui.store.settings import SAM_MODEL
from hbb2obb_gui.tasks.orient.models import OrientOptions

if TYPE_CHECKING:
    from hbb2obb_gui.detector.segmenter.segmenter import Segmenter

_FITS = CacheKind("fits", 1)


class Fitter:
    """Fits boxes through the cache. The model is loaded only once a box needs it."""

    def __init__(self, root: Path, store: Store, options: OrientOptions, progress: Progress) -> None:
        self._root, self._store, self._progress = root, store, progress
        self._options = replace(options, sam_model=anchored_model(options.sam_model))
        self._segmenter: Segmenter | None = None

    def load(self) -> "Segmenter":
        if self._segmenter is None:
            self._segmenter = self._options.load_model(self._progress)
            SAM_MODEL.set(self._store, [self._options.sam_model, self._options.models_dir or ""])
        return self._segmenter

    def cached(self, image: str, bounds: Floats) -> list[Fit] | None:
        with suppress(InputError, msgspec.DecodeError):
            if data := self._store.cache.get(_FITS, image, self._stamp(image, bounds)):
                return msgspec.msgpack.decode(data, type=list[Fit])
        return None

    def fit(self, image: str, bounds: Floats, progress: Progress) -> list[Fit]:
        stamp = self._stamp(image, bounds)
        fits = self.load().fit(read_image(self._root / image), bounds, progress)
        self._store.cache.put(_FITS, image, msgspec.msgpack.encode(fits, enc_hook=float), stamp)
        return fits

    def _stamp(self, image: str, bounds: Floats) -> bytes:
        inputs = self._options.sam_model, self._store.cache.hash_of(image), bounds.tolist()
        return bytes_hash(ascii(inputs).encode()).encode()


class Prompt(NamedTuple):
    serial: int
    image: Path
    places: Floats  # Rows of x y, or of xc yc w h.


class Reply(NamedTuple):
    serial: int
    boxes: list[Box | None]  # Each with the object's own bounds, and its oriented outline.


def answer_prompts(options: OrientOptions, channel: Channel) -> None:
    """Sends a Reply to each Prompt that is still the latest."""
    segmenter = options.load_model(channel)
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

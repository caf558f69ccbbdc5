"""Fit an image's boxes, and cache the result at once, so that a stopped run goes on from there."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hbb2obb_gui import __version__
from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.core.files import bytes_hash
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.detector.segmenter.fits import Fit
from hbb2obb_gui.review.settings import anchored_model
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.index_file import IndexFile
from hbb2obb_gui.tasks.orient.models import LAST_SAM_MODEL, SamChoice

if TYPE_CHECKING:
    from hbb2obb_gui.detector.segmenter.segmenter import Segmenter

_PART = "fits"


class Fitter:
    """Fits boxes through the cache. The model is loaded only once a box needs it."""

    def __init__(self, root: Path, store: Store, model: SamChoice, progress: Progress) -> None:
        self._root, self._store, self._progress = root, store, progress
        self._model = model._replace(name=anchored_model(model.name))
        self._cache = IndexFile(store.folder)
        self._segmenter: Segmenter | None = None

    def close(self) -> None:
        self._cache.close()

    def load(self) -> "Segmenter":
        if self._segmenter is None:
            self._segmenter = self._model.load(self._progress)
            self._store.remember(LAST_SAM_MODEL, [self._model.name, self._model.models_dir or ""])
        return self._segmenter

    def cached(self, image: str, bounds: Floats) -> list[Fit] | None:
        with suppress(KeyError, ValueError, TypeError):
            stamp, data = self._cache.get(_PART, [image])[image]
            if stamp == self._stamp(image, bounds):
                return [
                    Fit(tuple(Outline.of(each, oriented=True) for each in candidates), tuple(evidence))
                    for candidates, evidence in json.loads(data)
                ]
        return None

    def fit(self, image: str, bounds: Floats, progress: Progress) -> list[Fit]:
        stamp = self._stamp(image, bounds)
        fits = self.load().fit(read_image(self._root / image), bounds, progress)
        data = json.dumps(
            [([each.points for each in fit.candidates], fit.evidence) for fit in fits], default=float
        )
        self._cache.put(_PART, [(image, stamp, data.encode())])
        return fits

    def _stamp(self, image: str, bounds: Floats) -> bytes:
        inputs = __version__, self._model.name, self._store.cache.hash_of(image), bounds.tolist()
        return bytes_hash(ascii(inputs).encode()).encode()

"""The detector as the window and the commands use it."""

import json
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.detection import detect_hbb
from hbb2obb_gui.detector.failures import in_plain_words
from hbb2obb_gui.detector.runtimes.choice import RuntimeChoice
from hbb2obb_gui.detector.runtimes.runtime import Key, Runtime
from hbb2obb_gui.detector.runtimes.tiles import TiledRuntime
from hbb2obb_gui.detector.settings import DetectorSettings, Options
from hbb2obb_gui.detector.weights.checkpoint import Training, training_of, weights_hash
from hbb2obb_gui.detector.weights.find import detector_spec, fetch
from hbb2obb_gui.detector.weights.origins import HubRepository, digest, source_of


class Engine:
    """One model with one set of settings. One thread works with it; any thread may `close` it.

    With `wait_for_export=False`, child processes run at low priority, and detection goes on at full
    precision while `--fast` is being calibrated on `sample_images()`.
    """

    def __init__(
        self,
        settings: DetectorSettings,
        progress: Progress,
        *,
        wait_for_export: bool,
        sample_images: Callable[[], Sequence[Path]] = tuple,
    ) -> None:
        self.settings = settings
        self.names: dict[int, str] = {}
        self.training = Training()  # Known once the weights have been found.
        closed = self._closed = threading.Event()
        self._progress = replace(progress, cancelled=lambda: closed.is_set() or progress.cancelled())
        self._choice = RuntimeChoice(settings, self._progress, sample_images, wait=wait_for_export)
        self._found: tuple[Path, str] | None = None  # The weights, and the hash of their content.
        self._runtime: Runtime | None = None

    def locate(self, allow_download: bool) -> str:
        """Find or download the weights, and give the value to remember as the model."""
        weights, _ = self._weights(allow_download)
        with in_plain_words(self.settings.model):
            is_repository = isinstance(source_of(self.settings.model), HubRepository)
        return self.settings.model if is_repository else str(weights)

    def fingerprint(self) -> str:
        """A hash of the weights' content and of every setting that changes the detections."""
        content, settings = self._weights()[1], self.settings
        options = {
            key: value for key, value in settings.options().items() if key not in ("device", "verbose")
        }
        options["classes"] = options["classes"] and sorted(set(options["classes"]))
        tiling = settings.tile and (settings.tile, settings.tile_overlap)
        gives = "outlines" if self.training.shaped else "boxes"
        return f"{gives}-{digest(json.dumps([content, options, tiling, settings.fast], sort_keys=True))}"

    @property
    def is_loaded(self) -> bool:
        return self._runtime is not None

    def load(self) -> None:
        self._loaded()

    def detect(self, image: Image) -> Boxes:
        """The image's detections, with the detector's own class ids."""
        runtime = self._loaded()
        with in_plain_words(self.settings.model):
            if self.training.shaped:  # The rows of `detect_hbb` have no place for outlines.
                return runtime.detect(image, self._choice.options)
            return Boxes.from_rows(detect_hbb(image, runtime, model_kwargs=self._choice.options))

    def detect_many(
        self, jobs: Iterable[tuple[Key, Callable[[], Image]]]
    ) -> Generator[tuple[Key, Boxes | Exception], None, None]:
        """Results in order, lazily, while other threads load what follows. A loader's error is a result."""
        yield from self._loaded().detect_many(jobs, self._choice.options)

    def close(self) -> None:
        """Stop for good: child processes end now, and work under way raises Cancelled."""
        self._closed.set()
        self._choice.stop()

    def _weights(self, allow_download: bool = False) -> tuple[Path, str]:
        if self._found is None:
            self.settings.options()  # A bad setting shouldn't cost a download.
            spec = detector_spec(self.settings.model, self.settings.models_dir)
            with in_plain_words(spec.name):
                path = fetch(spec, self._progress, allow_download=allow_download)
                self._found, self.training = (path.absolute(), weights_hash(path)), training_of(path)
            self.settings = self._choice.settings = replace(self.settings, trained_imgsz=self.training.imgsz)
        return self._found

    def _loaded(self) -> Runtime:
        self._progress.check()
        if self._runtime is None:
            settings = self.settings
            with in_plain_words(settings.model):
                runtime: Runtime = _UpgradingRuntime(self._choice, *self._weights(), self._progress)
            if settings.tile:
                runtime = TiledRuntime(runtime, settings.tile, settings.tile_overlap, self._progress)
            self._runtime, self.names = runtime, runtime.names
            if unknown := sorted(set(settings.effective_classes or ()) - self.names.keys()):
                listed = ", ".join(map(str, unknown))
                self._progress.notice(f"The model has no class {listed}; its last is {max(self.names)}.")
        return self._runtime


class _UpgradingRuntime(Runtime):
    """Runs the chosen runtime, switches to INT8 once that is ready, and puts errors in plain words."""

    def __init__(self, choice: RuntimeChoice, weights: Path, content: str, progress: Progress) -> None:
        self._choice, self._model, self._progress = choice, choice.settings.model, progress
        self._current = choice.load(weights, content)
        self.names, self.batch_size = self._current.names, self._current.batch_size

    def prepare(self, image: Image, options: Options) -> Any:
        with in_plain_words(self._model):
            return self._current.prepare(image, options)

    def infer(self, batch: Sequence[Any], options: Options) -> list[Boxes]:
        self._progress.check()
        with in_plain_words(self._model):
            self._current = self._choice.upgrade() or self._current
            results = self._current.infer(batch, options)
        self.batch_size = self._current.batch_size
        return results

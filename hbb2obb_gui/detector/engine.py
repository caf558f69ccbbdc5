"""The detector as the window and the commands use it."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from hbb2obb_gui import paths
from hbb2obb_gui.detector.detection import detect_hbb
from hbb2obb_gui.detector.downloads import DownloadNeeded
from hbb2obb_gui.detector.failures import in_plain_words
from hbb2obb_gui.detector.hooks import Hooks
from hbb2obb_gui.detector.runtime import Image, Key, Runtime
from hbb2obb_gui.detector.settings import DetectorSettings
from hbb2obb_gui.detector.sources import digest
from hbb2obb_gui.detector.torch_runtime import TorchRuntime, load_yolo
from hbb2obb_gui.detector.weights import DEFAULT_MODELS_DIR, find_weights, named_models_dir
from hbb2obb_gui.files import content_hash
from hbb2obb_gui.geometry import Floats

__all__ = ["DownloadNeeded", "Engine", "Hooks"]


class Engine:
    def __init__(
        self,
        settings: DetectorSettings,
        hooks: Hooks,
        *,
        wait_for_conversion: bool,
        sample_images: Callable[[], Sequence[Path]] = tuple,
    ) -> None:
        self.settings = settings
        self.names: dict[int, str] = {}
        self._hooks = hooks
        self._weights: Path | None = None
        self._runtime: Runtime | None = None

    def locate(self, allow_download: bool) -> str:
        return str(self._located(allow_download))

    def _located(self, allow_download: bool = False) -> Path:
        if self._weights is None:
            named = named_models_dir(self.settings.models_dir)
            folders = [named] if named else [DEFAULT_MODELS_DIR, paths.cache_dir() / "models"]
            self._weights = find_weights(
                self.settings.model, folders, self._hooks, allow_download=allow_download
            ).absolute()
        return self._weights

    def fingerprint(self) -> str:
        return digest(content_hash(self._located()) + json.dumps(self.settings.options(), sort_keys=True))

    def load(self) -> None:
        self._loaded()

    def _loaded(self) -> Runtime:
        if self._runtime is None:
            with in_plain_words(self.settings.model):
                self._runtime = TorchRuntime(
                    load_yolo(self._located(), trust_model=self.settings.trust_model)
                )
            self.names = self._runtime.names
        return self._runtime

    def detect(self, image: Image) -> Floats:
        with in_plain_words(self.settings.model):
            return detect_hbb(image, self._loaded(), model_kwargs=self.settings.options())

    def detect_many(
        self, jobs: Iterable[tuple[Key, Callable[[], Image]]]
    ) -> Iterator[tuple[Key, Floats | Exception]]:
        with in_plain_words(self.settings.model):
            yield from self._loaded().detect_many(jobs, self.settings.options())

    def close(self) -> None:
        pass

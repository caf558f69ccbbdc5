"""Pick the fastest runtime that gives a model's own results, converting the model where that pays."""

import importlib.util
import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hbb2obb_gui.core.errors import Cancelled, InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.failures import first_line, is_out_of_memory
from hbb2obb_gui.detector.runtimes.conversion import Conversion, Unconvertible, cache_folder, is_converted
from hbb2obb_gui.detector.runtimes.devices import best_device
from hbb2obb_gui.detector.runtimes.openvino_runtime import HONOURED_OPTIONS, OpenVinoRuntime
from hbb2obb_gui.detector.runtimes.quantization import MOST_IMAGES, describe_agreement
from hbb2obb_gui.detector.runtimes.runtime import Runtime
from hbb2obb_gui.detector.runtimes.torch_runtime import TorchRuntime, load_yolo
from hbb2obb_gui.detector.runtimes.transformers_runtime import TransformersRuntime
from hbb2obb_gui.detector.settings import DetectorSettings
from hbb2obb_gui.detector.weights.checkpoint import Training, training_of
from hbb2obb_gui.detector.weights.hub_models import is_transformers_model
from hbb2obb_gui.detector.weights.origins import digest

_GPU_BATCH_PIXELS = 16 * 640 * 640
LEAST_SPEEDUP = 1.1


class RuntimeChoice:
    """Chooses one model's runtime. Unless `wait`, it runs at full precision while INT8 is calibrated."""

    def __init__(
        self,
        settings: DetectorSettings,
        progress: Progress,
        sample_images: Callable[[], Sequence[Path]],
        *,
        wait: bool,
    ) -> None:
        self.options: dict[str, Any] = {}
        self.settings, self._progress, self._sample_images = settings, progress, sample_images
        self._wait = wait
        self._child: Conversion | None = None

    def load(self, weights: Path, content: str) -> Runtime:
        """`content` is the hash of the weights, under which their conversion is cached."""
        settings = self.settings
        self.options = settings.options()
        training = training_of(weights)
        is_checkpoint = weights.suffix.lower() == ".pt"
        is_transformers = is_transformers_model(weights)
        if self.options.get("device") in (None, "") and (is_checkpoint or is_transformers):
            wants_cpu = is_checkpoint and settings.runtime == "openvino"
            self.options["device"] = "cpu" if wants_cpu else best_device()
        on_cpu = str(self.options.get("device", "cpu")).lower() == "cpu"

        if is_checkpoint and on_cpu and settings.runtime != "torch":
            try:
                return self._load_openvino(weights, content, training)
            except Unconvertible as error:
                without = ", and without --fast" if settings.fast else ""
                self._progress.notice(f"Running {weights.name} with torch{without}, not OpenVINO: {error}.")
        elif settings.fast or (settings.runtime == "openvino" and (is_checkpoint or is_transformers)):
            option = "--fast" if settings.fast else "--runtime openvino"
            self._progress.notice(f"{option} is ignored: it is for a .pt model on a CPU, run with OpenVINO.")

        self._progress("Loading the model")
        batch_size = 1 if on_cpu else min(max(_GPU_BATCH_PIXELS // settings.effective_imgsz**2, 1), 16)
        if is_transformers:
            return TransformersRuntime(weights, batch_size=min(batch_size, 4))
        model = load_yolo(weights, trust_model=settings.trust_model)
        if not is_checkpoint:  # An export takes only the batch that it was made for.
            return TorchRuntime(model, outlines=training.shaped)
        for layer in model.model.children():
            for step in layer.children():  # So that quitting need not wait for a whole frame.
                step.register_forward_pre_hook(lambda *_: self._progress.check())
        return TorchRuntime(model, batch_size=batch_size, outlines=training.shaped)

    def upgrade(self) -> Runtime | None:
        """The INT8 runtime on the first call after its background calibration has ended, and else None."""
        if self._child is None or self._child.running:
            return None
        folder = self._child.folder
        return self._or_full_precision(lambda: self._finish_int8(folder))

    def stop(self) -> None:
        if child := self._child:
            child.stop()

    def _load_openvino(self, weights: Path, content: str, training: Training) -> Runtime:
        if unknown := sorted(self.options.keys() - HONOURED_OPTIONS):
            raise Unconvertible(f"only torch honours {', '.join(unknown)} in model_kwargs")
        if importlib.util.find_spec("openvino") is None:
            raise Unconvertible("OpenVINO isn't installed")
        trust_model = self.settings.trust_model
        folder = cache_folder(content + "-trusted" * trust_model + "-outlines" * training.shaped)
        runtime = self._cached(folder)
        if runtime is None:
            self._progress("Converting the model for this CPU (once)")
            self._start(folder, {"weights": str(weights), "content": content, "trust_model": trust_model})
            runtime = self._finish(folder)
        if not self.settings.fast:
            return runtime
        return self._or_full_precision(lambda: self._load_int8(folder, training.by_learn)) or runtime

    def _load_int8(self, source: Path, stretched: bool) -> Runtime | None:
        images = [str(path.absolute()) for path in self._sample_images()]
        if not images:
            raise Unconvertible("there are no images to calibrate on")
        if importlib.util.find_spec("nncf") is None:
            raise Unconvertible("NNCF isn't installed")
        # The cache key has the images' folder, not the images, so that a new one needs no new calibration.
        dataset = str(Path(min(images)).parent)
        tile = self.settings.tile
        scope = json.dumps([dataset, self.options["imgsz"], self.options["classes"], tile, "timed"])
        folder = source.with_name(f"{source.name}-int8-{digest(scope)}")
        if runtime := self._cached(folder):
            line, is_good = describe_agreement(_agreement_if_faster(runtime))
            if not is_good:
                self._progress.notice(line)
            return runtime
        spread = images[:: -(-len(images) // MOST_IMAGES)]
        options = {**self.options, "conf": 0.2}
        job = {"images": spread, "tile": tile, "options": options, "stretched": stretched}
        self._start(folder, {"source": str(source), **job})
        if not self._wait:
            return None
        self._progress("Calibrating --fast on this dataset (once)")
        return self._finish_int8(folder)

    def _finish_int8(self, folder: Path) -> Runtime:
        runtime = self._finish(folder)
        self._progress.notice(describe_agreement(_agreement_if_faster(runtime))[0])
        return runtime

    def _or_full_precision(self, load: Callable[[], Runtime | None]) -> Runtime | None:
        try:
            return load()
        except (Unconvertible, InputError) as error:
            self._progress.notice(f"Running at full precision, without --fast: {first_line(error)}.")
            return None

    def _cached(self, folder: Path) -> OpenVinoRuntime | None:
        if not is_converted(folder):
            return None
        try:
            return OpenVinoRuntime(folder, self._progress)
        except ImportError as error:
            raise Unconvertible(f"OpenVINO doesn't load ({first_line(error)})") from error
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            if is_out_of_memory(error):
                raise
            shutil.rmtree(folder, ignore_errors=True)  # Damaged, so it is made again.
            return None

    def _start(self, folder: Path, job: dict[str, Any]) -> None:
        try:
            self._child = Conversion(folder, job, low_priority=not self._wait)
        except OSError as error:
            raise Unconvertible(f"can't write to {folder.parent} ({first_line(error)})") from error
        if self._progress.cancelled():  # `stop` may have come just too early to see this child.
            self.stop()
            raise Cancelled

    def _finish(self, folder: Path) -> OpenVinoRuntime:
        try:
            if self._child:
                self._child.finish(self._progress)
        finally:
            self._child = None
        if runtime := self._cached(folder):
            return runtime
        raise Unconvertible("the converted model can't be read back")


def _agreement_if_faster(int8: OpenVinoRuntime) -> dict[str, Any]:
    """What the calibration measured. Raises Unconvertible if INT8 is no faster, as on some CPUs."""
    measured: dict[str, Any] = int8.description["agreement"]
    if measured["speedup"] < LEAST_SPEEDUP:
        raise Unconvertible(
            f"on this CPU it runs at {measured['speedup']:.2f} times the speed, which is no gain"
        )
    return measured

"""Pick the fastest runtime that gives a model's own results, converting the model where that pays."""

import importlib.util
import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.environment import best_device
from hbb2obb_gui.detector.failures import first_line
from hbb2obb_gui.detector.runtimes.compiling import Compiled, Unconvertible
from hbb2obb_gui.detector.runtimes.openvino_runtime import HONOURED_OPTIONS, OpenVinoRuntime
from hbb2obb_gui.detector.runtimes.quantization import MOST_IMAGES, describe_agreement, quantize
from hbb2obb_gui.detector.runtimes.runtime import Runtime
from hbb2obb_gui.detector.runtimes.torch_runtime import TorchRuntime, load_yolo
from hbb2obb_gui.detector.runtimes.transformers_runtime import TransformersRuntime
from hbb2obb_gui.detector.runtimes.yolo_export import export_yolo
from hbb2obb_gui.detector.settings import DetectorSettings
from hbb2obb_gui.detector.weights.checkpoint import Training, is_transformers_model, training_of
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
        self._exported: list[Compiled[OpenVinoRuntime]] = []  # Those whose child processes `stop` must end.
        self._calibrating: Compiled[OpenVinoRuntime] | None = None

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
                without = ", and without INT8" if settings.fast else ""
                self._progress.notice(f"Running {weights.name} with torch{without}, not OpenVINO: {error}.")
        elif settings.fast or (settings.runtime == "openvino" and (is_checkpoint or is_transformers)):
            option = Option("fast") if settings.fast else Option("runtime", "openvino")
            self._progress.notice(
                advice("", "{} is ignored: it is for a .pt model on a CPU, run with OpenVINO.", option)
            )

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
        int8 = self._calibrating
        if int8 is None or int8.is_exporting:
            return None
        self._calibrating = None
        return self._or_full_precision(lambda: self._finish_int8(int8))

    def stop(self) -> None:
        for compiled in self._exported:
            compiled.stop()

    def _load_openvino(self, weights: Path, content: str, training: Training) -> Runtime:
        if unknown := sorted(self.options.keys() - HONOURED_OPTIONS):
            raise Unconvertible(f"only torch honours {', '.join(unknown)} in model_kwargs")
        if importlib.util.find_spec("openvino") is None:
            raise Unconvertible("OpenVINO isn't installed")
        trust_model = self.settings.trust_model
        key = f"{content}-trusted" if trust_model else content
        compiled = self._compiled(key, partial(export_yolo, weights, content, trust_model))
        runtime = compiled.get(self._progress, low_priority=not self._wait)
        if not self.settings.fast:
            return runtime
        return self._or_full_precision(lambda: self._load_int8(compiled.folder, training.by_learn)) or runtime

    def _load_int8(self, source: Path, stretched: bool) -> Runtime | None:
        images = [path.absolute() for path in self._sample_images()]
        if not images:
            raise Unconvertible("there are no images to calibrate on")
        if importlib.util.find_spec("nncf") is None:
            raise Unconvertible("NNCF isn't installed")
        # The cache key has the images' folder, not the images, so that a new one needs no new calibration.
        tile = self.settings.tile
        scope = json.dumps([str(min(images).parent), self.options["imgsz"], self.options["classes"], tile])
        spread = images[:: math.ceil(len(images) / MOST_IMAGES)]
        export = partial(quantize, source, spread, tile, stretched, {**self.options, "conf": 0.2})
        int8 = self._compiled(f"{source.name}-int8-{digest(scope)}", export)
        if runtime := int8.cached():
            line, is_good = describe_agreement(_agreement_if_faster(runtime))
            if not is_good:
                self._progress.notice(line)
            return runtime
        if self._wait:
            self._progress("Calibrating INT8 on this dataset (once)")
        int8.start(low_priority=not self._wait)
        if not self._wait and not self._progress.cancelled():  # `stop` may have come too early to end it.
            self._calibrating = int8
            return None
        return self._finish_int8(int8)

    def _finish_int8(self, int8: Compiled[OpenVinoRuntime]) -> Runtime:
        runtime = int8.finish(self._progress)
        self._progress.notice(describe_agreement(_agreement_if_faster(runtime))[0])
        return runtime

    def _compiled(self, key: str, export: Callable[[Path], None]) -> Compiled[OpenVinoRuntime]:
        self._exported.append(Compiled(key, export, partial(OpenVinoRuntime, progress=self._progress)))
        return self._exported[-1]

    def _or_full_precision(self, load: Callable[[], Runtime | None]) -> Runtime | None:
        try:
            return load()
        except (Unconvertible, InputError) as error:
            self._progress.notice(f"Running at full precision, without INT8: {first_line(error)}.")
            return None


def _agreement_if_faster(int8: OpenVinoRuntime) -> dict[str, Any]:
    """What the calibration measured. Raises Unconvertible if INT8 is no faster, as on some CPUs."""
    measured: dict[str, Any] = int8.description["agreement"]
    if measured["speedup"] < LEAST_SPEEDUP:
        raise Unconvertible(
            f"on this CPU it runs at {measured['speedup']:.2f} times the speed, which is no gain"
        )
    return measured

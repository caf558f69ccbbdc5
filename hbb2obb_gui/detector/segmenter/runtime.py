"""Run SAM with torch on a GPU, and with OpenVINO on a CPU."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.environment import import_openvino
from hbb2obb_gui.detector.failures import first_line
from hbb2obb_gui.detector.runtimes.conversion import Conversion, Unconvertible, cache_folder, is_converted
from hbb2obb_gui.detector.runtimes.devices import best_device, torch_device
from hbb2obb_gui.detector.segmenter.crops import INPUT_SIDE, Square
from hbb2obb_gui.detector.segmenter.regions import Masks
from hbb2obb_gui.detector.weights.origins import digest

FeatureMaps = tuple[NDArray[np.float32], ...]  # What the encoder makes of one crop.
STAGE_FILES = "encoder.xml", "decoder.xml"
_CPU_BATCH, _GPU_BATCH = 8, 32
_Stage = Callable[..., list[Any]]
_CLICK, _BOX = (1, -1, -1), (2, 3, -1)  # SAM's labels for three points, of which -1 is padding.


@dataclass(frozen=True)
class Sam:
    encoder: _Stage
    decoder: _Stage
    batch_size: int

    def encode(self, crops: Sequence[Image]) -> list[FeatureMaps]:
        return list(zip(*self.encoder(np.array(crops)), strict=True))

    def decode(
        self, features: Sequence[FeatureMaps], squares: Sequence[Square], prompts: Floats
    ) -> list[Masks]:
        """A row of `prompts` is a point or a box's corners, in the image's pixels."""
        shares = [square.shares(row.reshape(-1, 2)) for square, row in zip(squares, prompts, strict=True)]
        given = len(shares[0])
        points = np.pad(shares, ((0, 0), (0, 3 - given), (0, 0))).astype(np.float32)
        labels = np.tile(np.array(_CLICK if given == 1 else _BOX, np.int64), (len(shares), 1))
        return list(map(Masks, *self.decoder(points, labels, *map(np.array, zip(*features, strict=True)))))


def open_sam(folder: Path, device: str | None, progress: Progress) -> Sam:
    device = (device or best_device()).lower()
    progress("Loading the model")
    if device == "cpu":
        try:
            return sam_in_openvino(folder, progress)
        except Unconvertible as error:
            progress.notice(f"Running SAM with torch, not OpenVINO: {error}.")
    return sam_in_torch(folder, device)


def sam_in_openvino(folder: Path, progress: Progress, precision: str | None = None) -> Sam:
    """Converts the model on its first use. After that, torch is not imported."""
    stamps = [(str(file.resolve()), file_stamp(file)) for file in sorted(folder.iterdir())]
    converted = cache_folder(f"sam-{INPUT_SIDE}-{digest(str(stamps))}")
    try:
        core = import_openvino().Core()
        if not is_converted(converted):
            progress("Converting the model for this CPU (once)")
            child = f"{__package__}.conversion_process"
            Conversion(converted, {"model": str(folder)}, low_priority=False, module=child).finish(progress)
        # bfloat16 serves masks as well as float32. Float16, which ARM would get, is untried.
        precision = precision or (
            "bf16" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
        )
        encoder, decoder = (_openvino_stage(core, converted / name, precision) for name in STAGE_FILES)
    except (ImportError, OSError, RuntimeError) as error:
        shutil.rmtree(converted, ignore_errors=True)  # If it is damaged, the next launch makes it again.
        raise Unconvertible(first_line(error)) from error
    return Sam(encoder, decoder, _CPU_BATCH)


def _openvino_stage(core: Any, file: Path, precision: str) -> _Stage:
    network = core.compile_model(
        file, "CPU", {"INFERENCE_PRECISION_HINT": precision, "ENABLE_CPU_PINNING": False}
    )
    return lambda *inputs: list(network(inputs).values())


def sam_in_torch(folder: Path, device: str) -> Sam:
    from hbb2obb_gui.detector.segmenter.network import CropEncoder, PromptDecoder, TorchStage, load_sam

    sam, place = load_sam(folder), torch_device(device)
    encoder, decoder = CropEncoder(sam), PromptDecoder(sam)
    return Sam(
        TorchStage(encoder, place), TorchStage(decoder, place), _CPU_BATCH if device == "cpu" else _GPU_BATCH
    )

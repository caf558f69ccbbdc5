"""The child process that converts SAM's encoder and decoder to OpenVINO."""

from pathlib import Path
from typing import Any

import numpy as np

from hbb2obb_gui.core.processes import Parent
from hbb2obb_gui.detector.environment import import_openvino
from hbb2obb_gui.detector.runtimes.conversion import Unconvertible
from hbb2obb_gui.detector.runtimes.conversion_process import fill_cache
from hbb2obb_gui.detector.runtimes.openvino_runtime import DESCRIPTION_FILE
from hbb2obb_gui.detector.segmenter.crops import INPUT_SIDE
from hbb2obb_gui.detector.segmenter.network import CropEncoder, PromptDecoder, TorchStage, load_sam, torch
from hbb2obb_gui.detector.segmenter.runtime import STAGE_FILES


def main(parent: Parent, job: dict[str, Any], scratch: Path, folder: Path) -> str | None:
    return fill_cache(parent, lambda: _convert(Path(job["model"]), scratch), scratch, folder)


def _convert(model: Path, scratch: Path) -> None:
    sam, random = load_sam(model), np.random.default_rng(0)
    encoder_file, decoder_file = (scratch / name for name in STAGE_FILES)
    crops = random.integers(0, 256, (3, INPUT_SIDE, INPUT_SIDE, 3), np.uint8)
    features = _save(CropEncoder(sam), [crops], encoder_file)
    points, labels = random.random((3, 3, 2), np.float32), random.integers(-1, 4, (3, 3))
    _save(PromptDecoder(sam), [points, labels, *features], decoder_file)
    (scratch / DESCRIPTION_FILE).write_text("{}")


def _save(module: Any, inputs: list[Any], file: Path) -> list[Any]:
    """Convert `module`, check the result and save it. Gives the module's outputs for `inputs`."""
    openvino = import_openvino()
    example = tuple(torch.from_numpy(each[1:]) for each in inputs)
    traced = torch.jit.trace(module.eval(), example, check_trace=False)
    shapes = [(-1, *each.shape[1:]) for each in inputs]
    network = openvino.convert_model(traced, example_input=example, input=shapes)
    # A trace can bake its example's batch size in, so check the result on another.
    expected = TorchStage(module, "cpu")(*inputs)
    actual = openvino.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs).values()
    if not all(np.allclose(ours, theirs, atol=0.01) for ours, theirs in zip(actual, expected, strict=True)):
        raise Unconvertible("the converted model gives other results")
    openvino.save_model(network, file, compress_to_fp16=False)
    return expected

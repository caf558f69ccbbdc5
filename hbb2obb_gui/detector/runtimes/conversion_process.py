"""The child process that converts a `.pt` file to OpenVINO, or that network to INT8."""

import contextlib
import gc
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import content_hash
from hbb2obb_gui.core.processes import Parent
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.detector.environment import import_openvino
from hbb2obb_gui.detector.failures import first_line, is_out_of_memory
from hbb2obb_gui.detector.runtimes.conversion import FAILURE_FILE, Unconvertible, library_versions
from hbb2obb_gui.detector.runtimes.openvino_runtime import DESCRIPTION_FILE, NETWORK_FILE, OpenVinoRuntime
from hbb2obb_gui.detector.runtimes.quantization import quantize
from hbb2obb_gui.detector.runtimes.torch_runtime import load_yolo


def main(parent: Parent, job: dict[str, Any], scratch: Path, folder: Path) -> str | None:
    def work() -> None:
        if "weights" in job:
            convert(Path(job["weights"]), job["content"], job["trust_model"], scratch)
        else:
            quantize(Path(job["source"]), job, scratch)

    return fill_cache(parent, work, scratch, folder)


def fill_cache(parent: Parent, work: Callable[[], None], scratch: Path, folder: Path) -> str | None:
    """Run `work`, and give why it failed, if it did. A failure that would recur is cached, like a model."""
    parent.listen(lambda: shutil.rmtree(scratch, ignore_errors=True))
    reason = None
    try:
        work()
    except InputError:
        raise
    except Exception as error:
        reason = first_line(error)
        if isinstance(error, OSError) or is_out_of_memory(error):
            return reason
        (scratch / DESCRIPTION_FILE).unlink(missing_ok=True)
        (scratch / FAILURE_FILE).write_text(json.dumps({"reason": reason, "versions": library_versions()}))
    _publish(scratch, folder)
    return reason


def _publish(scratch: Path, folder: Path) -> None:
    gc.collect()  # Windows can't move a network that is still mapped into memory.
    if not (folder / DESCRIPTION_FILE).is_file():
        shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(OSError):  # Another launch has just done the same.
            scratch.rename(folder)


def convert(weights: Path, content: str, trust_model: bool, scratch: Path) -> None:
    yolo = load_yolo(weights, trust_model=trust_model)
    if content_hash(weights) != content:
        raise InputError(f"{weights} changed while it was being read. Try again once it is complete.")
    import torch

    network = _as_predicted(yolo.model)
    stride = max(int(network.stride.max()), 32)
    example = torch.zeros(1, 3, 2 * stride, 3 * stride)
    traced = torch.jit.trace(network, example, strict=False, check_trace=False)
    openvino = import_openvino()
    converted = openvino.convert_model(traced, example_input=example, input=[(1, 3, -1, -1)])
    outputs = 1 + (yolo.task == "segment")  # The boxes, and the masks' prototypes.
    converted = openvino.Model(converted.get_results()[:outputs], converted.get_parameters())
    openvino.save_model(_taking_pixels(openvino, converted), scratch / NETWORK_FILE, compress_to_fp16=False)
    description = {"names": dict(yolo.names), "stride": stride, "task": yolo.task}
    if yolo.task == "pose":
        description["kpt_shape"] = list(network.model[-1].kpt_shape)
    (scratch / DESCRIPTION_FILE).write_text(json.dumps(description))

    # A trace can bake its example's shape in, so check the result on another shape.
    pixels = np.random.default_rng(0).integers(0, 256, (5 * stride, 4 * stride, 3), dtype=np.uint8)
    expected = network(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)
    expected = expected[:outputs] if isinstance(expected, tuple | list) else [expected]
    expected = [each[0].numpy() for each in expected]
    actual = OpenVinoRuntime(scratch, SILENT).raw_outputs(pixels)
    scores = slice(4, 4 + len(yolo.names))
    if not all(
        ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=0.2)
        for ours, theirs in zip(actual, expected, strict=True)
    ) or not np.allclose(actual[0][scores], expected[0][scores], rtol=0, atol=0.002):
        raise Unconvertible("the converted model gives other results")


def _as_predicted(network: Any) -> Any:
    """The network as Ultralytics' predictor sets it up, ready to be traced for any shape."""
    head = network.model[-1]
    if "RTDETR" in type(head).__name__:
        raise Unconvertible("RT-DETR isn't converted")
    if network.yaml.get("channels", 3) != 3:
        raise Unconvertible("it doesn't take three colour channels")
    network.end2end = False
    if network.end2end:
        raise Unconvertible("it has only an end-to-end head")
    network = network.fuse(verbose=False).float().eval().requires_grad_(False)
    head.dynamic = head.export = True
    head.format = "openvino"
    return network


def _taking_pixels(openvino: Any, network: Any) -> Any:
    """Let the network take (1, height, width, 3) bytes, which spares each frame three copies."""
    steps = openvino.preprocess.PrePostProcessor(network)
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255.0)
    return steps.build()

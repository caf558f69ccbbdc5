"""Export a YOLO's `.pt` file as an OpenVINO network. It runs in a child process."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import content_hash
from hbb2obb_gui.detector.environment import import_openvino, import_torch
from hbb2obb_gui.detector.runtimes.compiling import Unconvertible, save_network, traced
from hbb2obb_gui.detector.runtimes.openvino_runtime import DESCRIPTION_FILE, NETWORK_FILE
from hbb2obb_gui.detector.runtimes.torch_runtime import load_yolo

_PIXEL_TOLERANCE, _SCORE_TOLERANCE = 0.2, 0.002


def export_yolo(weights: Path, content: str, trust_model: bool, folder: Path) -> None:
    """`content` is the hash that the weights must still have."""
    yolo = load_yolo(weights, trust_model=trust_model)
    if content_hash(weights) != content:
        raise InputError(f"{weights} changed while it was being read. Try again once it is complete.")
    network = _as_predicted(yolo.model)
    stride, head = max(int(network.stride.max()), 32), network.model[-1]
    example = np.zeros((1, 3, 2 * stride, 3 * stride), np.float32)
    other = np.random.default_rng(0).random((1, 3, 5 * stride, 4 * stride), np.float32)
    # The first output has four rows for the box, a row of scores for each class, and then the outline's rows.
    output = network(import_torch().from_numpy(example))
    boxes = output[0] if isinstance(output, tuple | list) else output
    rows = np.full((boxes.shape[1], 1), _PIXEL_TOLERANCE)
    rows[4 : 4 + len(yolo.names)] = _SCORE_TOLERANCE
    tolerances = [rows, _PIXEL_TOLERANCE] if yolo.task == "segment" else [rows]  # The masks' prototypes.
    save_network(_taking_pixels(traced(network, [example], [other], tolerances)), folder / NETWORK_FILE)
    description = {"names": dict(yolo.names), "stride": stride, "task": yolo.task}
    if yolo.task == "pose":
        description["kpt_shape"] = list(head.kpt_shape)
    (folder / DESCRIPTION_FILE).write_text(json.dumps(description))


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


def _taking_pixels(network: Any) -> Any:
    """Let the network take (1, height, width, 3) bytes, which spares each frame three copies."""
    openvino = import_openvino()
    steps = openvino.preprocess.PrePostProcessor(network)
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255.0)
    return steps.build()

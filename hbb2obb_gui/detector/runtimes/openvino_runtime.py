"""Run a converted YOLO with OpenVINO. Nothing here imports torch."""

import contextlib
import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import Cancelled
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.environment import import_openvino
from hbb2obb_gui.detector.runtimes.runtime import Runtime
from hbb2obb_gui.detector.runtimes.yolo_io import Letterboxed, decode_outputs, letterbox
from hbb2obb_gui.detector.settings import Options

NETWORK_FILE = "network.xml"
DESCRIPTION_FILE = "description.json"
HONOURED_OPTIONS = {"imgsz", "conf", "iou", "classes", "max_det", "device", "agnostic_nms", "verbose"}

_CONFIG = {
    "INFERENCE_PRECISION_HINT": "f32",  # Some CPUs would get bf16 or f16, which moves the boxes.
    "PERFORMANCE_HINT": "LATENCY",
    "ENABLE_CPU_PINNING": False,  # A pinned thread can't step aside for the window.
}
_BUILDS_KEPT = 3
_STREAK_WORTH_A_BUILD = 8  # After this many images of one shape in a row, the network is built for it.

_Shape = tuple[int, int]


class OpenVinoRuntime(Runtime):
    """The converted network takes any shape, but runs a tenth faster when it is built for one."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        self.description: dict[str, Any] = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        self.names = {int(label): name for label, name in self.description["names"].items()}
        self.folder, self._progress = folder, progress
        self._core = import_openvino().Core()
        self._network = self._core.read_model(folder / NETWORK_FILE)
        self._requests: dict[_Shape | None, Any] = {}  # None is any shape. The latest used comes last.
        self._streak: tuple[_Shape | None, int] = (None, 0)
        self._lock = threading.Lock()

    def take_network_of(self, other: "OpenVinoRuntime") -> None:
        """Go on with another form of the same model, even while a thread is detecting."""
        with self._lock:
            self.description, self._network, self._requests = other.description, other._network, {}

    def prepare(self, image: Image, options: Options) -> Letterboxed:
        return letterbox(image, options["imgsz"], self.description["stride"])

    def infer(self, batch: Sequence[Letterboxed], options: Options) -> list[Boxes]:
        return [
            decode_outputs(self.raw_outputs(frame.pixels), frame, self.description, options)
            for frame in batch
        ]

    def raw_outputs(self, pixels: Image) -> list[Any]:
        with self._lock:
            request = self._request_for((pixels.shape[0], pixels.shape[1]))
            request.start_async([pixels[None]], share_inputs=True)
            try:
                while not request.wait_for(50):
                    self._progress.check()
            except (Cancelled, KeyboardInterrupt):
                request.cancel()
                with contextlib.suppress(RuntimeError):  # That is how it reports the cancellation.
                    request.wait()
                self._requests.clear()
                raise
            return [tensor.data[0].copy() for tensor in request.output_tensors]

    def _request_for(self, shape: _Shape) -> Any:
        self._streak = (shape, self._streak[1] + 1 if shape == self._streak[0] else 1)
        is_int8 = "agreement" in self.description  # With no fixed shape, it crashes on CPUs with AMX.
        fixed = is_int8 or self._streak[1] >= _STREAK_WORTH_A_BUILD
        key = shape if fixed or shape in self._requests or not self._requests else None
        request = self._requests.pop(key, None) or self._build(key)
        self._requests[key] = request
        if len(self._requests) > _BUILDS_KEPT:
            del self._requests[next(iter(self._requests))]
        return request

    def _build(self, shape: _Shape | None) -> Any:
        network = self._network.clone()
        if shape:
            network.reshape([1, *shape, 3])
        return self._core.compile_model(network, "CPU", _CONFIG).create_infer_request()

"""Turn crops into vectors with DINOv2. The network is laid out in OpenVINO, so it needs no torch."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.errors import ReviewError, reason_of
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.environment import import_openvino
from hbb2obb_gui.detector.weights.downloads import DownloadNeeded, cached_hub_file, hub_file
from hbb2obb_gui.detector.weights.origins import HubFile

MODEL = HubFile("facebook/dinov2-small", "model.safetensors")
_SIDE, _CONTEXT = 84, 1.3  # A crop's side: in pixels, and as a multiple of its box's.
_PATCH, _WIDTH, _HEADS, _LAYERS = 14, 384, 6, 12
_GRID = _SIDE // _PATCH
VECTOR_LENGTH = 2 * _WIDTH
_MEAN, _DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # ImageNet's.


def find_encoder_weights(progress: Progress, *, allow_download: bool) -> Path:
    if cached := cached_hub_file(MODEL):
        return cached
    if not allow_download:
        raise DownloadNeeded(f"{MODEL.repo} is not on this computer yet.")
    return hub_file(MODEL, progress)


def crop_of(pixels: Image, bounds: Floats) -> Image:
    """The box and a margin, squeezed to a square. Where that leaves the image, the edge is repeated."""
    import cv2

    size = np.array(pixels.shape[1::-1])
    centre, half = bounds[:2].clip(0, size), np.clip(_CONTEXT / 2 * bounds[2:], 2, size)
    low, high = np.floor(centre - half).astype(int), np.ceil(centre + half).astype(int)
    (left, top), (right, bottom) = low.clip(0, size - 1), high.clip(1, size)
    beyond = top - low[1], high[1] - bottom, left - low[0], high[0] - right
    part = cv2.copyMakeBorder(pixels[top:bottom, left:right], *map(int, beyond), cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    method = cv2.INTER_AREA if min(part.shape[:2]) > _SIDE else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(part, (_SIDE, _SIDE), interpolation=method))


class Encoder:
    def __init__(self, weights: Path) -> None:
        import safetensors.numpy

        openvino = import_openvino()
        try:
            network = _Network(safetensors.numpy.load_file(weights)).built()
        except (OSError, KeyError, safetensors.SafetensorError) as error:
            raise ReviewError(
                f"{weights} is damaged ({reason_of(error)}). Remove it, and try again."
            ) from error
        self._model = openvino.Core().compile_model(network, "CPU", {"ENABLE_CPU_PINNING": False})

    def vectors(self, crops: list[Image]) -> NDArray[np.float16]:
        """Per crop, its class token and then the mean of the patches that lie on its box."""
        rgb = (np.array(crops)[..., ::-1] - _MEAN) / _DEVIATION
        patches = rgb.reshape(-1, _GRID, _PATCH, _GRID, _PATCH, 3).transpose(0, 1, 3, 5, 2, 4)
        tokens = self._model(patches.reshape(len(crops), _GRID**2, -1))[0]
        inner = tokens[:, 1:].reshape(-1, _GRID, _GRID, _WIDTH)[:, 1:-1, 1:-1].mean(axis=(1, 2))
        return np.hstack([tokens[:, 0], inner], dtype=np.float16)


class _Network:
    """A vision transformer, from the tensors of Hugging Face's checkpoint."""

    def __init__(self, tensors: dict[str, Any]) -> None:
        import openvino.opset13

        self._tensors, self._op = tensors, openvino.opset13

    def built(self) -> Any:
        patches = self._op.parameter([-1, _GRID**2, 3 * _PATCH**2], np.float32)
        tokens = self._dense(patches, "embeddings.patch_embeddings.projection")
        tokens = (
            self._op.pad(tokens, np.array([0, 1, 0]), np.array([0, 0, 0]), "constant") + self._positions()
        )
        for number in range(_LAYERS):
            layer = f"encoder.layer.{number}"
            attended = self._attention(self._normalised(tokens, f"{layer}.norm1"), f"{layer}.attention")
            tokens += attended * self._tensors[f"{layer}.layer_scale1.lambda1"]
            hidden = self._op.gelu(
                self._dense(self._normalised(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1"), "erf"
            )
            tokens += self._dense(hidden, f"{layer}.mlp.fc2") * self._tensors[f"{layer}.layer_scale2.lambda1"]
        return import_openvino().Model([self._normalised(tokens, "layernorm")], [patches])

    def _positions(self) -> Any:
        """The class token, and then the position embeddings, resized to this grid of patches."""
        import cv2

        trained = self._tensors["embeddings.position_embeddings"][0]
        side = int(np.sqrt(len(trained) - 1))
        planes = trained[1:].T.reshape(_WIDTH, side, side)
        resized = np.array(
            [cv2.resize(each, (_GRID, _GRID), interpolation=cv2.INTER_CUBIC) for each in planes]
        )
        first = trained[:1] + self._tensors["embeddings.cls_token"][0]
        return np.vstack([first, resized.reshape(_WIDTH, -1).T.copy()])

    def _attention(self, tokens: Any, name: str) -> Any:
        op, swap = self._op, np.array([0, 2, 1, 3])
        parts = (self._dense(tokens, f"{name}.attention.{each}") for each in ("query", "key", "value"))
        heads = (
            op.transpose(op.reshape(each, np.array([0, 0, _HEADS, _WIDTH // _HEADS]), True), swap)
            for each in parts
        )
        joined = op.transpose(op.scaled_dot_product_attention(*heads), swap)
        return self._dense(op.reshape(joined, np.array([0, 0, _WIDTH]), True), f"{name}.output.dense")

    def _dense(self, tokens: Any, name: str) -> Any:
        weight = self._tensors[f"{name}.weight"]
        return (
            self._op.matmul(tokens, weight.reshape(len(weight), -1), False, True)
            + self._tensors[f"{name}.bias"]
        )

    def _normalised(self, tokens: Any, name: str) -> Any:
        standard = self._op.mvn(tokens, np.array([2]), True, 1e-6, "inside_sqrt")
        return standard * self._tensors[f"{name}.weight"] + self._tensors[f"{name}.bias"]

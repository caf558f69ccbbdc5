"""Run SAM with torch on a GPU, and with OpenVINO on a CPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.runtimes.devices import best_device, torch_device
from hbb2obb_gui.geometry import Floats
from hbb2obb_gui.progress import Progress

FeatureMaps = tuple[NDArray[np.float32], ...]  # What the encoder makes of one crop.
_Stage = Callable[..., list[Any]]
_CLICK, _BOX = (1, -1, -1), (2, 3, -1)  # SAM's labels for three points, of which -1 is padding.


@dataclass(frozen=True)
class Sam:
    encoder: _Stage
    decoder: _Stage
    batch_size: int

    def encode(self, crops: Sequence[Image]) -> list[FeatureMaps]:
        return list(zip(*self.encoder(np.array(crops)), strict=True))

    def decode(self, features: Sequence[FeatureMaps], prompts: Floats) -> list[Any]:
        """Three masks for each crop, as logits, and the IoU that the model expects of each.

        A prompt is one point or a box's two corners, from 0 to 1 across its crop.
        """
        count, given, _ = prompts.shape
        points = np.pad(prompts, ((0, 0), (0, 3 - given), (0, 0))).astype(np.float32)
        labels = np.tile(np.array(_CLICK if given == 1 else _BOX, np.int64), (count, 1))
        return self.decoder(points, labels, *map(np.array, zip(*features, strict=True)))


def open_sam(folder: Path, device: str | None, progress: Progress) -> Sam:
    progress("Loading the model")
    return sam_in_torch(folder, device or best_device())


def sam_in_torch(folder: Path, device: str) -> Sam:
    from hbb2obb_gui.segmenter.network import CropEncoder, PromptDecoder, TorchStage, load_sam

    sam, place = load_sam(folder), torch_device(device)
    encoder, decoder = CropEncoder(sam), PromptDecoder(sam)
    return Sam(TorchStage(encoder, place), TorchStage(decoder, place), 8 if device == "cpu" else 64)

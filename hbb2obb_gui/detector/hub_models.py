"""Object detectors of the Transformers library, from Hugging Face or from a folder. No remote code runs."""

import importlib.util
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hbb2obb_gui.detector.downloads import DownloadNeeded, ask_hub, cached_hub_file, hub_file
from hbb2obb_gui.detector.environment import import_hub, import_torch
from hbb2obb_gui.detector.failures import first_line, is_out_of_memory
from hbb2obb_gui.detector.hooks import Hooks
from hbb2obb_gui.detector.runtime import Image, Runtime, by_falling_confidence
from hbb2obb_gui.detector.settings import Options
from hbb2obb_gui.detector.sources import HubFile
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.geometry import Floats, clip, to_centres

_CONFIG = "config.json"
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def is_transformers_model(path: Path) -> bool:
    return (path / _CONFIG).is_file() and any((path / name).is_file() for name in _WEIGHT_FILES)


def find_repository(repo: str, hooks: Hooks, *, allow_download: bool) -> Path:
    """The repository's folder in Hugging Face's cache. Once it is complete, the network is left alone."""
    _require_transformers(repo)
    if (config := cached_hub_file(HubFile(repo, _CONFIG))) and _is_complete(config.parent):
        return config.parent
    if not allow_download:
        raise DownloadNeeded(f"The model {repo} isn't downloaded yet. Download it, or name one with --model.")

    origin = f"https://huggingface.co/{repo}"
    listed = ask_hub(lambda hub: [file.rfilename for file in hub.model_info(repo).siblings], origin, hooks)
    weights = next((name for name in _WEIGHT_FILES if name in listed), None)
    if _CONFIG not in listed or weights is None:
        checkpoint = next((name for name in listed if name.endswith(".pt")), "<file>.pt")
        raise InputError(
            f"{repo} is no Transformers model. For a YOLO in it, use --model {repo}/{checkpoint}"
        )
    folder = hub_file(HubFile(repo, _CONFIG), hooks).parent
    _require_detector(repo, folder)  # Before the large download.
    for name in (*(name for name in _PROCESSOR_FILES if name in listed), weights):
        hub_file(HubFile(repo, name), hooks)
    for name in _shards(folder / weights):
        hub_file(HubFile(repo, name), hooks)
    return folder


def _shards(weights: Path) -> list[str]:
    return (
        sorted(set(json.loads(weights.read_bytes())["weight_map"].values()))
        if weights.suffix == ".json"
        else []
    )


def _is_complete(folder: Path) -> bool:
    weights = next((folder / name for name in _WEIGHT_FILES if (folder / name).is_file()), None)
    return (
        weights is not None
        and any((folder / name).is_file() for name in _PROCESSOR_FILES)
        and all((folder / shard).is_file() for shard in _shards(weights))
    )


def _require_transformers(model: object) -> None:
    if importlib.util.find_spec("transformers") is None:
        raise InputError(
            f"{model} is no weights file. To run it as a Hugging Face model, install the extra:"
            " pip install 'hbb2obb-review[transformers]'"
        )


def _require_detector(model: object, folder: Path) -> None:
    try:
        architectures = json.loads((folder / _CONFIG).read_bytes()).get("architectures") or []
    except (ValueError, AttributeError) as error:
        raise InputError(f"{folder / _CONFIG} is damaged. Download the model again.") from error
    if architectures and not any("ObjectDetection" in name for name in architectures):
        kind = "a classifier" if "Classification" in architectures[0] else f"a {architectures[0]}"
        raise InputError(f"{model} is {kind}, which finds no boxes. Choose a detection model.")


class TransformersRuntime(Runtime):
    """The model's own processor sizes the image and picks the boxes, so `imgsz` and `iou` play no part."""

    def __init__(self, folder: Path, *, batch_size: int = 1) -> None:
        _require_transformers(folder)
        _require_detector(folder, folder)
        import_hub()
        import_torch()
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        local = {"local_files_only": True, "trust_remote_code": False}
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(folder, **local)
            self._model = transformers.AutoModelForObjectDetection.from_pretrained(
                folder, weights_only=True, dtype="float32", **local
            ).eval()
        except Exception as error:
            if is_out_of_memory(error):
                raise
            if "trust_remote_code" in str(error):
                raise InputError(
                    f"{folder} needs its own code, which is never run. Choose another."
                ) from error
            raise InputError(f"Can't load {folder} as a detector ({first_line(error)}).") from error
        # COCO's numbering has gaps, which DETR names "N/A".
        self.names = {
            int(label): name for label, name in self._model.config.id2label.items() if name != "N/A"
        }
        self.batch_size = batch_size

    def prepare(self, image: Image, options: Options) -> Any:
        rgb = np.ascontiguousarray(image[..., 2::-1] if image.ndim == 3 else np.dstack([image] * 3))
        inputs = self._processor(images=rgb, input_data_format="channels_last", return_tensors="pt")
        return dict(inputs), image.shape[:2]

    def infer(self, batch: Sequence[Any], options: Options) -> list[Floats]:
        import torch

        if len({inputs["pixel_values"].shape for inputs, _ in batch}) > 1:  # Padding would change results.
            return [rows for prepared in batch for rows in self.infer([prepared], options)]
        device = str(options.get("device") or "cpu")
        device = f"cuda:{device}" if device.isdigit() else device
        shapes = [shape for _, shape in batch]
        joined = {key: torch.cat([inputs[key] for inputs, _ in batch]).to(device) for key in batch[0][0]}
        self._model.to(device)
        with torch.inference_mode():
            results = self._processor.post_process_object_detection(
                self._model(**joined), threshold=options["conf"], target_sizes=shapes
            )
        return [self._rows_of(result, shape, options) for result, shape in zip(results, shapes, strict=True)]

    def _rows_of(self, result: Any, shape: tuple[int, int], options: Options) -> Floats:
        labels, corners, scores = (result[key].cpu().numpy() for key in ("labels", "boxes", "scores"))
        rows = np.column_stack([labels, to_centres(clip(corners, (shape[1], shape[0]))), scores])
        wanted = list(self.names) if options["classes"] is None else options["classes"]
        return by_falling_confidence(rows[np.isin(labels, wanted)])[: options.get("max_det")]

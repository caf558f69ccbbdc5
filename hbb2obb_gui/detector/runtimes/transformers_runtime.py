"""Run an object detector of the Transformers library. No remote code runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import clip, to_centres
from hbb2obb_gui.dataset.images import Image
from hbb2obb_gui.detector.environment import import_transformers, torch_device
from hbb2obb_gui.detector.failures import first_line, is_out_of_memory
from hbb2obb_gui.detector.runtimes.runtime import Runtime
from hbb2obb_gui.detector.settings import Options
from hbb2obb_gui.detector.weights.checkpoint import require_detector


def load_pretrained(class_name: str, folder: Path, **options: Any) -> Any:
    """A network of that class of Transformers, ready to run. Nothing in the folder can run as code."""
    model = _from_pretrained(class_name, folder, weights_only=True, dtype="float32", **options)
    return model.eval().requires_grad_(False)


def _from_pretrained(class_name: str, folder: Path, **options: Any) -> Any:
    kind = getattr(import_transformers(), class_name)
    try:
        return kind.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except Exception as error:
        if is_out_of_memory(error):
            raise
        if "trust_remote_code" in str(error):
            raise InputError(f"{folder} needs its own code, which is never run. Choose another.") from error
        raise InputError(
            f"Can't load {folder} ({first_line(error)}). If it is damaged, remove it, and try again."
        ) from error


class TransformersRuntime(Runtime):
    """The model's own processor sizes the image and picks the boxes, so `imgsz` and `iou` play no part."""

    def __init__(self, folder: Path, *, batch_size: int = 1) -> None:
        require_detector(folder, folder)
        self._processor = _from_pretrained("AutoImageProcessor", folder)
        self._model = load_pretrained("AutoModelForObjectDetection", folder)
        # COCO's numbering has gaps, which DETR names "N/A".
        self.names = {
            int(label): name for label, name in self._model.config.id2label.items() if name != "N/A"
        }
        self.batch_size = batch_size

    def prepare(self, image: Image, options: Options) -> Any:
        rgb = np.ascontiguousarray(image[..., 2::-1] if image.ndim == 3 else np.dstack([image] * 3))
        inputs = self._processor(images=rgb, input_data_format="channels_last", return_tensors="pt")
        return dict(inputs), image.shape[:2]

    def infer(self, batch: Sequence[Any], options: Options) -> list[Boxes]:
        import torch

        if len({inputs["pixel_values"].shape for inputs, _ in batch}) > 1:  # Padding would change results.
            return [found for prepared in batch for found in self.infer([prepared], options)]
        device = torch_device(str(options.get("device") or "cpu"))
        shapes = [shape for _, shape in batch]
        joined = {key: torch.cat([inputs[key] for inputs, _ in batch]).to(device) for key in batch[0][0]}
        self._model.to(device)
        with torch.inference_mode():
            results = self._processor.post_process_object_detection(
                self._model(**joined), threshold=options["conf"], target_sizes=shapes
            )
        return [self._boxes_of(result, shape, options) for result, shape in zip(results, shapes, strict=True)]

    def _boxes_of(self, result: Any, shape: tuple[int, int], options: Options) -> Boxes:
        labels, corners, scores = (result[key].cpu().numpy() for key in ("labels", "boxes", "scores"))
        rows = np.column_stack([labels, to_centres(clip(corners, (shape[1], shape[0]))), scores])
        wanted = list(self.names) if options["classes"] is None else options["classes"]
        return Boxes.from_rows(rows[np.isin(labels, wanted)]).by_falling_score()[: options.get("max_det")]

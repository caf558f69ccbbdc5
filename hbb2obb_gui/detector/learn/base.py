"""Find the weights that training starts from."""

from pathlib import Path

from hbb2obb_gui.core.errors import InputError, ReviewError
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.failures import in_plain_words
from hbb2obb_gui.detector.weights.find import detector_spec, fetch

DEFAULT_BASE = "yolov8n"
RANDOM = "random"


def find_base(model: str | None, models_dir: str | None, progress: Progress) -> Path | None:
    """None means random weights. Only the default falls back to them, never a model that the user named."""
    if model == RANDOM:
        return None
    spec = detector_spec(model or DEFAULT_BASE, models_dir)
    try:
        with in_plain_words(spec.name):
            weights = fetch(spec, progress, allow_download=True).absolute()
    except ReviewError as error:
        if model is not None:
            raise
        progress.notice(
            f"{error} Without the pretrained {DEFAULT_BASE}, training starts from random weights, "
            "which takes more labels."
        )
        return None
    if weights.suffix.lower() != ".pt" or not weights.is_file():
        raise unsuitable(weights)
    return weights


def unsuitable(weights: Path) -> InputError:
    return InputError(
        f"{weights} can't be trained on boxes.",
        remedy(
            "Start from the .pt file of a YOLO detection model ({}), a name such as {}, or {}.",
            Option("model", command="learn"),
            str(DEFAULT_BASE),
            str(RANDOM),
        ),
    )

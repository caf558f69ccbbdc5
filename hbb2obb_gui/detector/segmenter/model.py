"""Find a SAM model: in a folder, in Hugging Face's cache, or by downloading it."""

from pathlib import Path

from hbb2obb_gui.core.errors import InputError, ReviewError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.weights.downloads import DownloadNeeded, Unreachable
from hbb2obb_gui.detector.weights.find import DEFAULT_MODELS_DIR, PathLike, named_models_dir
from hbb2obb_gui.detector.weights.hub_models import (
    cached_repository,
    config_value,
    find_repository,
    is_transformers_model,
)
from hbb2obb_gui.detector.weights.origins import HubRepository, WeightsNotFound, source_of

DEFAULT_SAM_MODEL = "facebook/sam2.1-hiera-tiny"
SAM_DOWNLOAD = "156 MB, Apache-2.0"
SAM_CLASSES = {"sam": "SamModel", "sam2": "Sam2Model", "sam2_video": "Sam2Model"}  # By `model_type`.
_CURE = f"--sam_model takes a SAM or SAM 2 model of Transformers, such as {DEFAULT_SAM_MODEL}, or its folder."


def is_present(model: str, models_dir: PathLike | None) -> bool:
    return _on_disk(model, models_dir) is not None


def find_sam(model: str, models_dir: PathLike | None, progress: Progress, *, may_download: bool) -> Path:
    if folder := _on_disk(model, models_dir):
        _require_sam(model, folder)
        return folder
    if not _is_repository(model):
        raise WeightsNotFound(f"There is no model at {model}. {_CURE}")
    if not may_download:
        raise DownloadNeeded(
            f"{model} is not on this computer yet. Download it, or run `orient --sam_model FOLDER` once."
        )
    try:
        return find_repository(model, _require_sam, progress, allow_download=True)
    except Unreachable as error:
        raise ReviewError(
            f"Can't download {model}: {error.reason}. Go online, or run `orient --sam_model FOLDER` once."
        ) from error
    except WeightsNotFound as error:
        raise WeightsNotFound(f"{model} is neither on disk nor on Hugging Face. {_CURE}") from error


def _on_disk(model: str, models_dir: PathLike | None) -> Path | None:
    named = Path(model).expanduser()
    for folder in (named, (named_models_dir(models_dir) or DEFAULT_MODELS_DIR) / named.name):
        if is_transformers_model(folder):
            return folder
    return cached_repository(model) if _is_repository(model) else None


def _is_repository(model: str) -> bool:
    try:
        return isinstance(source_of(model), HubRepository)
    except InputError:
        return False


def _require_sam(model: str, folder: Path) -> None:
    if config_value(folder, "model_type") not in SAM_CLASSES:
        raise InputError(f"{model} is another kind of model. {_CURE}")

"""Find a SAM model: in a folder, in Hugging Face's cache, or by downloading it."""

from contextlib import suppress
from pathlib import Path

from hbb2obb_gui.core.errors import InputError, ReviewError
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.detector.weights.checkpoint import config_value, is_transformers_model
from hbb2obb_gui.detector.weights.find import ModelSpec, PathLike, fetch, models_folder
from hbb2obb_gui.detector.weights.origins import HubRepository, WeightsNotFound, source_of

DEFAULT_SAM_MODEL = "facebook/sam2.1-hiera-tiny"
SAM_DOWNLOAD = "156 MB, Apache-2.0"
SAM_CLASSES = {"sam": "SamModel", "sam2": "Sam2Model", "sam2_video": "Sam2Model"}  # By `model_type`.
_OPTION = Option("sam_model", command="orient")
_WHAT_IT_TAKES = remedy(
    "{} takes a SAM or SAM 2 model of Transformers, such as {}, or its folder.", _OPTION, DEFAULT_SAM_MODEL
)


def is_present(model: str, models_dir: PathLike | None) -> bool:
    with suppress(ReviewError):
        return bool(find_sam(model, models_dir, SILENT, may_download=False))
    return False


def find_sam(model: str, models_dir: PathLike | None, progress: Progress, *, may_download: bool) -> Path:
    named = Path(model).expanduser()
    folder = next(filter(is_transformers_model, (named, models_folder(models_dir) / named.name)), None)
    if folder is None:
        if not _is_repository(model):
            raise WeightsNotFound(f"There is no model at {model}.", _WHAT_IT_TAKES)
        spec = ModelSpec(model, check=_require_sam, instead=remedy("Or name its folder with {}.", _OPTION))
        folder = fetch(spec, progress, allow_download=may_download)
    _require_sam(model, folder)
    return folder


def _is_repository(model: str) -> bool:
    with suppress(InputError):
        return isinstance(source_of(model), HubRepository)
    return False


def _require_sam(model: str, folder: Path) -> None:
    if config_value(folder, "model_type") not in SAM_CLASSES:
        raise InputError(f"{model} is another kind of model.", _WHAT_IT_TAKES)

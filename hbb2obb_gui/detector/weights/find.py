"""Find a model's weights in the models folders, or download them there."""

import os
from collections.abc import Sequence
from pathlib import Path

from hbb2obb_gui.core.errors import ReviewError, reason_of
from hbb2obb_gui.core.files import content_hash, write_atomically
from hbb2obb_gui.core.paths import cache_dir
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.detector.registry import SUPPORTED_DETECTORS
from hbb2obb_gui.detector.weights.downloads import DownloadNeeded, Unreachable, cached_hub_file, download
from hbb2obb_gui.detector.weights.hub_models import find_repository, is_transformers_model, require_detector
from hbb2obb_gui.detector.weights.origins import (
    BareName,
    HubFile,
    HubRepository,
    Link,
    WeightsNotFound,
    digest,
    not_found,
    source_of,
)

PathLike = str | os.PathLike[str]
DEFAULT_MODELS_DIR = Path("models")


def named_models_dir(models_dir: PathLike | None) -> Path | None:
    named = models_dir or os.environ.get("HBB2OBB_MODELS_DIR")
    return Path(named).expanduser() if named else None


def resolve_weights(model: PathLike, models_dir: PathLike | None = None) -> Path:
    """The weights that `model` names, downloaded if need be.

    Tried in order: a name in `SUPPORTED_DETECTORS`; an existing file; a Hugging Face file, as a link or
    as `<user>/<repo>/<path>.pt`; another link; an Ultralytics name such as `yolo11s`, which is fetched
    only when it is loaded. Downloads go to `models_dir`, else `$HBB2OBB_MODELS_DIR`, else `models`.
    """
    model = os.fspath(model)
    folder = named_models_dir(models_dir) or DEFAULT_MODELS_DIR
    match source_of(model):
        case BareName(name):
            return folder / name
        case HubRepository():
            raise not_found(model)
    return find_weights(model, [folder], SILENT, allow_download=True)


def find_weights(model: str, folders: Sequence[Path], progress: Progress, *, allow_download: bool) -> Path:
    """An existing file or folder. All of `folders` are searched, and a download goes to the last."""
    source = source_of(model)
    if isinstance(source, Path):
        return _checked(source)
    if isinstance(source, HubRepository):
        try:
            return find_repository(source.repo, require_detector, progress, allow_download=allow_download)
        except Unreachable as error:
            error.suggest_own_weights()
            raise
    namesakes = [path for folder in folders if (path := folder / source.name).exists()]
    if isinstance(source, BareName):
        if namesakes:
            return _checked(namesakes[0])
        if source.link is None:
            raise not_found(model)
        source = source.link
    for folder in folders:
        for place in _places(source, folder):
            if place.is_file() and _recorded_origin(place) == source.origin:
                return place
    unrecorded = next((path for path in namesakes if _recorded_origin(path) is None), None)
    if unrecorded and model in SUPPORTED_DETECTORS:  # Its file name is unique, unlike `best.pt`.
        return unrecorded
    if not allow_download:
        if isinstance(source, HubFile) and (cached := cached_hub_file(source)):
            return cached
        raise DownloadNeeded(
            f"The model {model} isn't downloaded yet. Download it, or name one with --model."
        )
    try:
        return _download_into(folders[-1], source, progress)
    except Unreachable as error:
        error.suggest_own_weights(unrecorded)
        raise


def weights_hash(weights: Path) -> str:
    """A hash of the content of a file, or of a model that is a folder."""
    if not weights.is_dir():
        return content_hash(weights)
    files = weights.iterdir() if is_transformers_model(weights) else weights.rglob("*")
    return digest(" ".join(content_hash(file) for file in sorted(files) if file.is_file()))


def _checked(path: Path) -> Path:
    weights = path.parent if path.suffix.lower() == ".xml" else path  # OpenVINO's own way to name a model.
    is_export = weights.name.endswith(("_model", ".mlpackage"))
    if weights.is_dir() and not is_export and not is_transformers_model(weights):
        raise WeightsNotFound(
            f"{weights} is a folder, but no model. Name the weights file in it. An OpenVINO export"
            " must keep its metadata.yaml, and a name that ends in _openvino_model."
        )
    return weights


def _places(source: HubFile | Link, folder: Path) -> tuple[Path, Path]:
    """The file's own name, and where it goes when another source's file has that name."""
    return folder / source.name, folder / digest(source.origin) / source.name


def _record(weights: Path) -> Path:
    """The file beside downloaded weights that says where they came from."""
    return weights.with_name(f"{weights.name}.source")


def _stamp(weights: Path) -> str:
    return f"{weights.stat().st_size} bytes"


def _recorded_origin(weights: Path) -> str | None:
    """Where the file came from, unless it has been replaced since."""
    try:
        origin, _, stamp = _record(weights).read_text("utf-8", errors="replace").strip().rpartition("\n")
        return origin if stamp == _stamp(weights) else None
    except OSError:
        return None


def _download_into(folder: Path, source: HubFile | Link, progress: Progress) -> Path:
    from filelock import FileLock, Timeout

    try:
        folder.mkdir(parents=True, exist_ok=True)
        # One download per name at a time, or two sources could both take the plain name.
        lock = FileLock(cache_dir() / "locks" / digest(str(folder.resolve() / source.name)))
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.1)
            except Timeout:
                progress.check()
        try:
            plain, aside = _places(source, folder)
            if _recorded_origin(plain) == source.origin:
                return plain
            target = aside if os.path.lexists(plain) else plain
            target.parent.mkdir(exist_ok=True)
            download(source, target, progress)
            write_atomically(_record(target), f"{source.origin}\n{_stamp(target)}\n".encode())
            return target
        finally:
            lock.release()
    except ReviewError:
        raise
    except OSError as error:
        raise ReviewError(
            f"Can't save the model in {folder}: {reason_of(error)}. Name another folder with --models_dir."
        ) from error

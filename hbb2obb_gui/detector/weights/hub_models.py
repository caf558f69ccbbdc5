"""Find a Transformers model: in a folder, in Hugging Face's cache, or by downloading it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.weights.downloads import DownloadNeeded, ask_hub, cached_hub_file, hub_file
from hbb2obb_gui.detector.weights.origins import HubFile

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


def cached_repository(repo: str) -> Path | None:
    config = cached_hub_file(HubFile(repo, _CONFIG))
    return config.parent if config and _is_complete(config.parent) else None


def find_repository(
    repo: str, require: Callable[[str, Path], None], progress: Progress, *, allow_download: bool
) -> Path:
    """The repository's folder in Hugging Face's cache. Once it is complete, the network is left alone.

    `require` sees the folder before the large download, and raises for a model of the wrong kind.
    """
    if cached := cached_repository(repo):
        return cached
    if not allow_download:
        raise DownloadNeeded(f"The model {repo} isn't downloaded yet. Download it, or name one with --model.")

    origin = f"https://huggingface.co/{repo}"
    listed = ask_hub(lambda hub: [file.rfilename for file in hub.model_info(repo).siblings], origin, progress)
    weights = next((name for name in _WEIGHT_FILES if name in listed), None)
    if _CONFIG not in listed or weights is None:
        checkpoint = next((name for name in listed if name.endswith(".pt")), "<file>.pt")
        raise InputError(
            f"{repo} is no Transformers model. For a YOLO in it, use --model {repo}/{checkpoint}"
        )
    folder = hub_file(HubFile(repo, _CONFIG), progress).parent
    require(repo, folder)
    for name in (*(name for name in _PROCESSOR_FILES if name in listed), weights):
        hub_file(HubFile(repo, name), progress)
    for name in _shards(folder / weights):
        hub_file(HubFile(repo, name), progress)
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


def config_value(folder: Path, key: str) -> Any:
    try:
        return json.loads((folder / _CONFIG).read_bytes()).get(key)
    except (ValueError, AttributeError) as error:
        raise InputError(f"{folder / _CONFIG} is damaged. Download the model again.") from error


def require_detector(model: object, folder: Path) -> None:
    architectures = config_value(folder, "architectures")
    if architectures and not any("ObjectDetection" in name for name in architectures):
        kind = "a classifier" if "Classification" in architectures[0] else f"a {architectures[0]}"
        raise InputError(f"{model} is {kind}, which finds no boxes. Choose a detection model.")

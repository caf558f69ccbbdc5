"""What a `--model` value names: something on disk, or something to download."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import typed_path
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.detector.registry import SUPPORTED_DETECTORS

_HUB_LINK = re.compile(
    r"https?://(?:www\.)?(?:huggingface\.co|hf\.co)/([^/]+/[^/]+)/(?:resolve|blob)/([^/]+)/([^?#]*[^?#/])(?:[?#].*)?"
)
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/([^\\]+\.pt))?", flags=re.ASCII)
_FILE_ENDINGS = (".pt", ".pth", ".onnx", ".xml", ".engine", ".torchscript", ".yaml", "_openvino_model")
_ULTRALYTICS_NAME = re.compile(r"(yolov?\d+[a-z]?(6?u)?|yoloe|rtdetr)(-[\w-]+)?\.pt")
_ULTRALYTICS_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"


class WeightsNotFound(InputError, FileNotFoundError):
    """The value names no file, on disk or at its source."""


@dataclass(frozen=True)
class HubFile:
    repo: str
    path: str
    revision: str = "main"

    @property
    def name(self) -> str:
        return _file_name(self.path, self.path)

    @property
    def origin(self) -> str:
        return f"https://huggingface.co/{self.repo}/resolve/{self.revision}/{self.path}"


@dataclass(frozen=True)
class Link:
    url: str

    @property
    def name(self) -> str:
        return _file_name(unquote(urlsplit(self.url).path), self.origin)

    @property
    def origin(self) -> str:
        """The link without its password. Its query may hold a token or pick the file, so it is hashed."""
        parts = urlsplit(self.url)
        query = f"?{digest(parts.query)}" if parts.query else ""
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}{query}"


@dataclass(frozen=True)
class HubRepository:
    """A Transformers detector, which is a whole repository."""

    repo: str


@dataclass(frozen=True)
class BareName:
    """A file in the models folder, which may be one of Ultralytics' own models."""

    name: str

    @property
    def link(self) -> Link | None:
        # Ultralytics publishes YOLOv5 and YOLOv3 only as retrained with its own head, under a "u".
        name = re.sub(r"^(yolov5[nsmlx]6?|yolov3(?:-tiny|-spp)?)\.pt$", r"\1u.pt", self.name)
        return Link(f"{_ULTRALYTICS_RELEASE}/{name}") if _ULTRALYTICS_NAME.fullmatch(name) else None


Origin = Path | HubFile | Link | HubRepository | BareName


def source_of(model: str) -> Origin:
    if spec := SUPPORTED_DETECTORS.get(model):
        return HubFile(spec.repo, spec.filename)
    if link := _HUB_LINK.fullmatch(model):
        return HubFile(link[1], unquote(link[3]), unquote(link[2]))
    if model.lower().startswith(("http://", "https://")):
        return Link(model)
    if not model.strip():
        raise InputError(
            "The model's name is empty.", remedy("Name a weights file with {}.", Option("model"))
        )
    path = typed_path(model)
    if path.exists():
        return path
    short = _HUB_NAME.fullmatch(model)
    if short and not Path(path.parts[0]).is_dir():
        if short[2]:
            return HubFile(short[1], short[2])
        if not model.lower().endswith(_FILE_ENDINGS):
            return HubRepository(model)
    if "/" in model or "\\" in model:
        raise not_found(model)
    return BareName(model if model.lower().endswith(_FILE_ENDINGS) else f"{model}.pt")


def is_repository(model: str) -> bool:
    with suppress(InputError):
        return isinstance(source_of(model), HubRepository)
    return False


def not_found(model: str) -> WeightsNotFound:
    return WeightsNotFound(
        f"The model {model} doesn't exist.",
        remedy(
            "{} takes a weights file, a link, a Hugging Face file (user/repo/file.pt) or a name such "
            "as geotrax or yolo11s.",
            Option("model"),
        ),
    )


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def _file_name(path: str, shown: str) -> str:
    name = re.split(r"[/\\:]", path)[-1]
    if not name.strip(". ") or "\0" in name:
        raise InputError(f"The link {shown} names no file. Link to the weights file itself.")
    return name

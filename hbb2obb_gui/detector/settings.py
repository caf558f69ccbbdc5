"""What the window and the commands can choose about a detector."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.detector.registry import DetectorSpec, spec_for_weights

CACHED_CONFIDENCE = 0.05  # Detections are cached down to this confidence.
RUNTIMES = ("auto", "torch", "openvino")
_DEFAULT_MAX_DET = 30_000
_TILED_MAX_DET = 1_000_000
_SMALLEST_TILE = 32
# The arguments that Ultralytics' predictor reads, less those that write files (save*, visualize, project,
# name), run or show something (compile, show, predictor), or name a file or link (source, model, data).
_HARMLESS_ARGUMENTS = frozenset(
    {"imgsz", "conf", "iou", "classes", "max_det", "agnostic_nms", "nms", "end2end", "augment", "rect"}
    | {"retina_masks", "device", "half", "int8", "quantize", "dnn", "channels_last", "batch", "verbose"}
)
_DEVICE_OR_PRECISION = re.compile(r"(cpu|mps|cuda|npu|xpu|intel:[a-z]+|fp)?[-:,\d]*", re.IGNORECASE)

Options = Mapping[str, Any]  # Ultralytics' predictor arguments; imgsz, conf and iou are always there.


def predictor_options(spec: DetectorSpec, model_kwargs: Options | None, **named: Any) -> dict[str, Any]:
    """The detector's own settings, overridden by those given by name or in `model_kwargs`."""
    given = {key: value for key, value in named.items() if value is not None}
    if twice := sorted(given.keys() & (model_kwargs or {}).keys()):
        raise InputError(f"Given both by name and in model_kwargs: {', '.join(twice)}. Leave one out.")
    own = {"imgsz": spec.imgsz, "conf": spec.conf, "iou": spec.iou, "classes": spec.classes}
    options: dict[str, Any] = {**own, **given, **(model_kwargs or {})}
    if (classes := options["classes"]) is not None:
        options["classes"] = [classes] if isinstance(classes, int) else [int(label) for label in classes]
    return options


@dataclass(frozen=True)
class DetectorSettings:
    """Every value can be stored as JSON. None means the detector's own setting."""

    model: str = "geotrax"
    imgsz: int | None = None
    conf: float = CACHED_CONFIDENCE
    iou: float | None = None
    classes: tuple[int, ...] | None = None
    max_det: int | None = None
    device: str | None = None
    model_kwargs: dict[str, Any] = field(default_factory=dict)
    models_dir: str | None = None
    trust_model: bool = False
    runtime: str = "auto"
    fast: bool = False
    tile: int | None = None
    tile_overlap: float = 0.2
    trained_imgsz: int | None = field(default=None, compare=False)  # Read from the checkpoint.

    @property
    def effective_imgsz(self) -> int:
        imgsz = self.options()["imgsz"]
        return int(imgsz if isinstance(imgsz, int) else max(imgsz))

    @property
    def effective_classes(self) -> tuple[int, ...] | None:
        classes = self.options()["classes"]
        return None if classes is None else tuple(classes)

    @property
    def detection_limit(self) -> int:
        return int(self.options()["max_det"])

    def for_another_model(self) -> "DetectorSettings":
        """The default settings, but for those that describe the machine, which hold for any model."""
        return DetectorSettings(device=self.device, models_dir=self.models_dir, runtime=self.runtime)

    def options(self) -> dict[str, Any]:
        """The predictor's arguments. Raises InputError for a value that no detector could use."""
        named = {key: getattr(self, key) for key in ("imgsz", "iou", "classes", "max_det", "device")}
        floor = None if "conf" in self.model_kwargs else self.conf
        spec = spec_for_weights(self.model)
        if self.trained_imgsz and not spec.filename:
            spec = replace(spec, imgsz=self.trained_imgsz)
        try:
            options = predictor_options(spec, self.model_kwargs, conf=floor, **named)
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError("classes must be a list of class ids, as in classes=[0,2].") from None
        options.setdefault("max_det", _TILED_MAX_DET if self.tile else _DEFAULT_MAX_DET)
        self._check(options)
        return options

    def _check(self, options: Options) -> None:
        for key in ("conf", "iou"):
            if not isinstance(options[key], int | float) or not 0 <= options[key] <= 1:
                raise InputError(f"--{key} must be between 0 and 1, not {options[key]}.")
        sides = options["imgsz"] if isinstance(options["imgsz"], list | tuple) else [options["imgsz"]]
        if len(sides) not in (1, 2) or not all(isinstance(side, int) and side > 0 for side in sides):
            raise InputError(f"--imgsz must be a number of pixels, such as 640, not {options['imgsz']}.")
        if not isinstance(options["max_det"], int) or options["max_det"] < 1:
            raise InputError(f"--max_det must be 1 or more, not {options['max_det']}.")
        if self.tile is not None and self.tile < _SMALLEST_TILE:
            raise InputError(f"--tile must be {_SMALLEST_TILE} pixels or more, not {self.tile}.")
        if not 0 <= self.tile_overlap <= 0.9:
            raise InputError(f"--tile_overlap is a share of the tile, 0 to 0.9, not {self.tile_overlap}.")
        if self.runtime not in RUNTIMES:
            raise InputError(f"--runtime must be one of {', '.join(RUNTIMES)}, not {self.runtime}.")


def is_harmless(name: str, value: object) -> bool:
    """Whether this argument of Ultralytics' can only change which boxes are found, or how quickly."""
    if name not in _HARMLESS_ARGUMENTS:
        return False
    if isinstance(value, str):
        return name in ("device", "quantize") and bool(_DEVICE_OR_PRECISION.fullmatch(value))
    if isinstance(value, list | tuple):
        return all(isinstance(each, int) for each in value)
    return isinstance(value, int | float | None)


def parse_model_kwargs(text: str | None) -> dict[str, Any]:
    """`"agnostic_nms=True,classes=[0,2]"` as a dict. A value that is no Python literal stays text."""
    kwargs = {}
    for entry in _split_entries(text) if text and text.strip() else ():
        key, equals, value = (part.strip() for part in entry.partition("="))
        if not equals or not key.isidentifier():
            raise InputError(
                f"Invalid model_kwargs entry {entry.strip()!r}: expected key=value, as in agnostic_nms=True."
            )
        kwargs[key] = _literal(value)
    return kwargs


def _split_entries(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    entries, depth = [""], 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text, flags=re.DOTALL):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            entries.append("")
        else:
            entries[-1] += token
    if depth:
        raise InputError(f"Invalid model_kwargs {text!r}: its brackets don't pair up.")
    return entries


def _literal(text: str) -> Any:
    try:
        value = ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return text
    return value if isinstance(value, int | float | str | list | tuple | dict | None) else text

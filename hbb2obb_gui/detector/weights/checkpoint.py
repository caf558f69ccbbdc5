"""What a `.pt` file says of its training, read without torch and without running any of its code."""

import pickle
import zipfile
from pathlib import Path
from typing import Any, NamedTuple


class Training(NamedTuple):
    imgsz: int | None = None
    by_learn: bool = False  # It has seen 16-bit images stretched. Ultralytics takes their high byte.
    is_original_yolov5: bool = False


class _Anything(dict[Any, Any]):
    """Stands for every class and function that the file names."""

    def __init__(self, *arguments: object, **named: object) -> None:
        pass

    __call__ = __setstate__ = append = extend = __init__


class _Reader(pickle.Unpickler):
    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self.modules: set[str] = set()

    def find_class(self, module: str, name: str) -> type:
        self.modules.add(module)
        return _Anything

    def persistent_load(self, key: object) -> None:
        return None


def training_of(weights: Path) -> Training:
    """Nothing is known of another kind of file, or of a damaged one: loading it tells what is wrong."""
    try:
        with zipfile.ZipFile(weights) as archive:
            name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
            with archive.open(name) as stream:
                arguments = (reader := _Reader(stream)).load().get("train_args") or {}
        imgsz = arguments.get("imgsz")
        side = max(imgsz) if isinstance(imgsz, list | tuple) else imgsz
        by_learn = arguments.keys() == {"task", "imgsz"}
    except Exception:  # Unpickling can raise anything.
        return Training()
    return Training(
        side if type(side) is int and side > 0 else None, by_learn, "models.yolo" in reader.modules
    )

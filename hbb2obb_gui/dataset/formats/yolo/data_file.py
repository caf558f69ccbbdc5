"""What a data.yaml says of the label files' rows: their task, and the keypoints of poses."""

import contextlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.formats.yolo.grammar import class_in
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, Task
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, read_names_text
from hbb2obb_gui.dataset.text import one_line

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

# Ultralytics' names. A dataset of mixed shapes is exported for the first task that any box needs.
TASK_FORMS = {"pose": Form.POSE, "segment": Form.POLYGON, "obb": Form.ORIENTED}
KPT_EDGES = "kpt_skeleton"  # Our own key in a data.yaml, since Ultralytics has none for COCO's `skeleton`.
_DEPTHS = {"flip_idx": 1, "kpt_names": 2, KPT_EDGES: 3}  # How deeply each key of a data.yaml is nested.
_KEYPOINTS = re.compile(r"([1-9][0-9]{0,3}) ([23])")


def stated_task(files: Iterable[Path | None], codec: str | None) -> Task:
    """From the first of the files that says anything. The names' notices report a broken one."""
    for file in files:
        with contextlib.suppress(InputError):
            if file and file.suffix.lower() in YAML_SUFFIXES and (task := _read(file, codec)):
                return task
    return UNSTATED


def _read(file: Path, codec: str | None) -> Task | None:
    from hbb2obb_gui.dataset.names.yaml_file import compose, value_of  # Slow to import.

    text = read_names_text(file, codec)[0]
    if not re.search("task|kpt_shape", text, re.IGNORECASE):
        return None
    document = compose(text, str(file))
    task, shape = (getattr(value_of(document, key), "value", "") for key in ("task", "kpt_shape"))
    form = TASK_FORMS.get(task.lower()) if isinstance(task, str) else None
    if form and form is not Form.POSE:  # A pose can be read only with its kpt_shape.
        return Task(form, stated=True)
    numbers = (getattr(each, "value", None) for each in shape)
    found = _KEYPOINTS.fullmatch(" ".join(each if isinstance(each, str) else "?" for each in numbers))
    return Task(Form.POSE, (int(found[1]), int(found[2]))) if found else None


def yaml_names(names: list[str]) -> list[str]:
    # A JSON string is YAML too, and its quotes keep a class called `no` or `007` a name.
    return [f"{index}: {json.dumps(one_line(name), ensure_ascii=False)}" for index, name in enumerate(names)]


class PoseKeys:
    """What the data.yaml of a dataset of poses says of their keypoints."""

    def __init__(self, dataset: "Dataset") -> None:
        self._shape, self._names, self._stated = (
            dataset.style.task.keypoints,
            dataset.names,
            _data_yaml(dataset),
        )

    @property
    def flip(self) -> tuple[int, ...]:
        """Its `flip_idx`, if that is valid."""
        stated = self._stated.get("flip_idx")
        order = [class_in(str(each)) for each in stated] if isinstance(stated, list) else []
        is_valid = self._shape and len(order) == self._shape[0] and set(order) == set(range(len(order)))
        return tuple(each or 0 for each in order) if is_valid else ()

    def skeleton_of(self, class_id: int) -> Skeleton | None:
        if not self._shape:
            return None
        count, width = self._shape
        names, edges = (self._of_class(key, class_id) for key in ("kpt_names", KPT_EDGES))
        return Skeleton.of(names[:count], edges).padded(count)._replace(flip=self.flip, has_flags=width == 3)

    def _of_class(self, key: str, class_id: int) -> list[Any]:
        """A list: the class's own, by its id or its name, or one for all classes."""
        stated = self._stated.get(key)
        if isinstance(stated, dict):
            stated = stated.get(str(class_id)) or stated.get(self._names.label(class_id))
        return stated if isinstance(stated, list) else []


def _data_yaml(dataset: "Dataset") -> dict[str, Any]:
    """What the data.yaml of a dataset of poses says of its keypoints. Every scalar is text."""
    from hbb2obb_gui.dataset.names.yaml_file import compose, value_of  # Slow to import.

    for path in dataset.yaml_files if dataset.style.task.keypoints else ():
        with contextlib.suppress(InputError):  # The names' notices report a broken file.
            if path and path.suffix.lower() in YAML_SUFFIXES:
                document = compose(read_names_text(path, dataset.style.codec)[0], str(path))
                stated = {key: _plain(value_of(document, key), depth) for key, depth in _DEPTHS.items()}
                if any(stated.values()):
                    return stated
    return {}


def _plain(node: Any, depth: int) -> Any:
    """A YAML node as text, lists and dicts. `depth` bounds it, since an alias may hold itself."""
    if node is None or node.id == "scalar":
        return node and node.value
    if not depth:
        return None
    if node.id == "sequence":
        return [_plain(each, depth - 1) for each in node.value]
    return {str(_plain(key, 0)): _plain(value, depth - 1) for key, value in node.value}

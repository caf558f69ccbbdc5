"""What a data.yaml says of the label files' rows: their task, and the keypoints of poses."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.formats.yolo.grammar import class_in
from hbb2obb_gui.dataset.formats.yolo.shapes import UNSTATED, Task
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, text_list, yaml_settings
from hbb2obb_gui.dataset.text import excerpt

if TYPE_CHECKING:
    from hbb2obb_gui.dataset.dataset import Dataset

# Ultralytics' names. A dataset of mixed shapes is exported for the first task that any box needs.
TASK_FORMS = {"pose": Form.POSE, "segment": Form.POLYGON, "obb": Form.ORIENTED}
KPT_EDGES = "kpt_skeleton"  # Our own key in a data.yaml, since Ultralytics has none for COCO's `skeleton`.
_KEYPOINTS = re.compile(r"([1-9][0-9]{0,3}) ([23])")


def stated_task(files: Iterable[Path | None], codec: str | None) -> tuple[Task, list[str]]:
    """From the first of the files that says anything, with a notice of a misspelt task."""
    notices, known, is_pose = [], ["detect", *TASK_FORMS], False
    for stated in _settings(files, codec, "task", "kpt_shape"):
        task = stated["task"] if isinstance(stated["task"], str) else "detect"
        if task.lower() not in known:
            notices = [
                f"The YAML file's task, {excerpt(task)}, is not one of {listed(known)}, so the lines' shapes "
                "are guessed. Mend it."
            ]
        form = TASK_FORMS.get(task.lower())
        if form and form is not Form.POSE:
            return Task(form, stated=True), notices
        if shape := _KEYPOINTS.fullmatch(" ".join(text_list(stated["kpt_shape"]))):
            return Task(Form.POSE, (int(shape[1]), int(shape[2]))), notices
        is_pose |= form is Form.POSE
    return Task(Form.POSE) if is_pose else UNSTATED, notices


def _settings(files: Iterable[Path | None], codec: str | None, *keys: str) -> Iterator[dict[str, Any]]:
    """Of the YAML files that have any of the keys. The names' notices report a broken one."""
    for file in files:
        with contextlib.suppress(InputError):
            if file and file.suffix.lower() in YAML_SUFFIXES:
                stated = yaml_settings(file, codec, keys)
                if any(stated.values()):
                    yield stated


class PoseKeys:
    """What the data.yaml of a dataset of poses says of their keypoints."""

    def __init__(self, dataset: "Dataset") -> None:
        self._shape, self._names = dataset.style.task.keypoints, dataset.names
        files = dataset.yaml_files if self._shape else []
        self._stated = next(_settings(files, dataset.style.codec, "flip_idx", "kpt_names", KPT_EDGES), {})

    @property
    def flip(self) -> tuple[int, ...]:
        """Its `flip_idx`, if that is valid."""
        order = list(map(class_in, text_list(self._stated.get("flip_idx"))))
        is_valid = self._shape and len(order) == self._shape[0] and set(order) == set(range(len(order)))
        return tuple(each or 0 for each in order) if is_valid else ()

    def skeleton_of(self, class_id: int) -> Skeleton | None:
        if not self._shape:
            return None
        count, width = self._shape
        names = text_list(self._of_class("kpt_names", class_id))[:count]
        edges = list(map(text_list, self._of_class(KPT_EDGES, class_id)))
        return Skeleton.of(names, edges).padded(count)._replace(flip=self.flip, has_flags=width == 3)

    def _of_class(self, key: str, class_id: int) -> list[Any]:
        """A list: the class's own, by its id or its name, or one for all classes."""
        stated = self._stated.get(key)
        if isinstance(stated, dict):
            stated = stated.get(str(class_id)) or stated.get(self._names.label(class_id))
        return stated if isinstance(stated, list) else []

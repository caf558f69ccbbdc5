"""What a data.yaml says of the label files' rows: its `task` and `kpt_shape`."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.labels.shapes import UNSTATED, Task
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, read_names_text

# Ultralytics' names. A dataset of mixed shapes is exported for the first task that any box needs.
TASK_FORMS = {"pose": Form.POSE, "segment": Form.POLYGON, "obb": Form.ORIENTED}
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

"""An object that annotators have left in different states."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Bounds, Box


class Version(NamedTuple):
    names: tuple[str, ...]  # The annotators who want this version.
    box: Box | None  # None where they want no box.
    line: str = ""  # The box as they wrote it.


class Dispute(NamedTuple):
    place: Bounds
    labelled: int  # The class of the label at `place`. If negative there is none, and `place` is a version's.
    versions: tuple[Version, ...]
    key: str  # Tells two disputes at one place apart.

    @property
    def has_label(self) -> bool:
        return self.labelled >= 0

    @property
    def first_box(self) -> Box:
        return next((each.box for each in self.versions if each.box), Box(0, np.array(self.place)))

    def told(self, names: Callable[[int], str]) -> list[str]:
        """A text for each version, such as `ann, cy: Van`. Versions of one class get their size too."""
        classes = [each.box.class_id for each in self.versions if each.box]

        def what(box: Box | None) -> str:
            if box is None:
                return "no box"
            sides = f" {box.frame.width:.0f} × {box.frame.height:.0f}" * (classes.count(box.class_id) > 1)
            return names(box.class_id) + sides

        return [f"{', '.join(each.names)}: {what(each.box)}" for each in self.versions]

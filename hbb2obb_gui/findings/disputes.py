"""An object that annotators have left in different states."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Bounds, Box, same_shape
from hbb2obb_gui.dataset.labels.objects import SHAPE, Key, LabelObject, Role, real_differences


class Version(NamedTuple):
    names: tuple[str, ...]  # The annotators who want this version.
    wanted: LabelObject | None  # None where they want no box.

    @property
    def box(self) -> Box | None:
        return self.wanted.box if self.wanted else None


class Dispute(NamedTuple):
    place: Bounds
    labelled: int  # The class of the label at `place`. If negative there is none, and `place` is a version's.
    versions: tuple[Version, ...]
    key: str  # Tells two disputes at one place apart.
    label: LabelObject | None = None  # As it was when the dispute began, where that is known.

    @property
    def has_label(self) -> bool:
        return self.labelled >= 0

    @property
    def first_box(self) -> Box:
        return next((each.box for each in self.versions if each.box), Box(0, np.array(self.place)))

    def told(self, names: Callable[[int], str]) -> list[str]:
        """A text for each version, such as `ann, cy: Van`, with whatever else tells the versions apart."""
        wanted = [each.wanted for each in self.versions if each.wanted]
        keys = set[Key]()
        for a, b in combinations([*wanted, *filter(None, [self.label])], 2):
            differing = real_differences(a, b)
            if SHAPE in differing:  # A mask or keypoints that both have go with the box.
                differing -= a.keys_of(Role.ATTACHED) & b.keys_of(Role.ATTACHED)
            keys |= differing
        texts = []
        for version in self.versions:
            text = "no box"
            if version.wanted and (box := version.box):
                text = names(box.class_id)
                if any(
                    each.box and each.box.class_id == box.class_id and not same_shape(each.box, box)
                    for each in wanted
                ):
                    text += f" {box.frame.width:.0f} × {box.frame.height:.0f}"
                if details := version.wanted.in_words(keys):
                    text += f" ({details})"
            texts.append(f"{', '.join(version.names)}: {text}")
        return texts

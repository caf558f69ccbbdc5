"""One object in many frames, each of them in or out: what the filmstrip shows, and the keys act on."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.findings.kinds import Accept, Kind
from hbb2obb_gui.review.cursor.view import Proposal, View


class Purpose(Enum):
    SERIES = auto()  # Findings, which are decided together.
    TRACK = auto()  # Hand-drawn boxes, which are deleted or reclassed together.
    PREVIEW = auto()  # Boxes that wait for Enter, with the hand-drawn ones that they were made from.


def swaps_ids(targets: Iterable[Finding]) -> bool:
    """Accepting such a finding changes later frames too, and these are in no strip."""
    return any(not each.is_box and Kind.named(each.kind).accept is Accept.RETRACK for each in targets)


class Shot(NamedTuple):
    """The object in one frame."""

    image: str
    box: Box
    target: Finding | None = None  # None for a box that Enter would make up.
    replaces: Finding | None = None  # The hand-drawn box that would move to such a one.

    @classmethod
    def of(cls, target: Finding) -> "Shot":
        return cls(target.image, target.subject or target.drawn[0], target)


class Strip(Struct, frozen=True, eq=False, dict=True):
    """It is immutable, so a key acts on what was drawn."""

    purpose: Purpose
    shots: tuple[Shot, ...]  # In the order of the frames.
    home: Finding  # Where it was opened. The review goes on from there.
    image: str  # The frame on the canvas.
    title: str = "Filled in"  # Of a box that is made up.
    out: frozenset[str] = frozenset()
    uncut: frozenset[str] = frozenset()  # The frames that were out before the last cut.
    # These are None until it has been examined:
    oddness: Floats | None = None  # By shot.
    accepted: frozenset[str] | None = None  # The frames that Enter would decide or give a box.
    stays: bool = False  # Dismissing it also dismisses what is detected in its place later.
    boxes_in_track: int = 0  # For a series of hand-drawn boxes, with those that are in no question.

    @classmethod
    def of(cls, purpose: Purpose, targets: Sequence[Finding], home: Finding) -> "Strip":
        return cls(purpose, tuple(map(Shot.of, targets)), home, home.image)

    @cached_property
    def places(self) -> dict[str, int]:
        return {shot.image: place for place, shot in enumerate(self.shots)}

    @property
    def shot(self) -> Shot:
        return self.shots[self.places[self.image]]

    @cached_property
    def kept(self) -> list[Shot]:
        return [shot for shot in self.shots if shot.image not in self.out]

    @property
    def targets(self) -> list[Finding]:
        return [shot.target for shot in self.kept if shot.target]

    def is_keyframe(self, shot: Shot) -> bool:
        return self.purpose is Purpose.PREVIEW and shot.target is not None

    def on(self, view: View) -> View:
        """The view of one of its frames, at the object."""
        shot = self.shots[self.places[view.compared.image]]
        if shot.target:
            return view.at_target(shot.target)
        return replace(view.let_go(), proposal=Proposal((), Boxes.of([shot.box]), self.title))

    def is_on(self, view: View) -> bool:
        if (place := self.places.get(view.compared.image)) is None:
            return False
        target = self.shots[place].target
        if view.proposal or not target:
            return not target and view.proposal is not None and view.proposal.title == self.title
        if target.is_box:
            return view.selection == (target.box_in(view.compared),)
        return view.question is not None and view.question == target.index_in(view.compared)

    def without(self, images: frozenset[str]) -> "Strip":
        out = images - {each.image for each in self.shots if self.is_keyframe(each)}
        return self if out == self.out else replace(self, out=out, accepted=None)

    def toggled(self) -> "Strip":
        return self.without(self.out ^ {self.image})

    def cut(self) -> "Strip":
        """This frame and the later ones go out. Cut again, the earlier ones do instead; then as before."""
        place, images = self.places[self.image], list(self.places)
        before, after = frozenset(images[:place]), frozenset(images[place:])
        first, second, third = (self.without(self.uncut | side) for side in (after, before, frozenset()))
        if first is self or second is self:
            return second if second is not self else third if third is not self else first
        return replace(self.without(self.out | after), uncut=self.out)

    def sample(self, count: int) -> list[int]:
        """So many places: spread evenly from end to end, but for a third that are the least typical."""
        length = len(self.shots)
        if length <= count:
            return list(range(length))
        places = np.linspace(0, length - 1, count - count // 3).round().astype(int).tolist()
        oddness = np.zeros(length) if self.oddness is None else self.oddness.copy()
        near = length // count // 4  # Such neighbours of a crop would show nothing new.
        for number in range(count):
            if number == len(places):
                places.append(int(oddness.argmax()))
            oddness[max(0, places[number] - near) : places[number] + near + 1] = -np.inf
        return sorted(places)

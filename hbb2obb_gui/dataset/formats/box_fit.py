"""Which form of four numbers fits a sample of boxes to their images, and the words for it, in any format."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Mask, Size
from hbb2obb_gui.core.messages import Message, Option, advice, remedy
from hbb2obb_gui.dataset.formats.columns import BoxForm, Columns

Order = BoxForm | Columns  # What the numbers are: as found, or as the user has stated it.
MANY = 5  # Fewer boxes than this may be chance.
_SOME, FAR, WHOLLY = 0.1, 0.25, 1.0  # Shares of a box's side that lie outside its image.
_COMMON = 0.25  # A smaller share of boxes over the edge may be a habit of those who drew them.
_SLIP = 0.01  # The share of an image's side by which a hand, or rounding, may miss its edge.
_FLUSH = 0.003
_WORDS: dict[Order, str] = {
    BoxForm.CENTRE: "centre and size",
    BoxForm.CORNERS: "two corners",
    BoxForm.LEFT_TOP: "left, top and size",
}


def far_outside(corners: Floats, sides: Size | Floats, share: float = FAR) -> Mask:
    """Which boxes have over this share of a side outside their image."""
    allowed = share * np.abs(corners[:, 2:] - corners[:, :2]) + np.multiply(sides, _SLIP)
    return np.asarray((_overhang(corners, sides) > allowed).any(axis=1))


def _overhang(corners: Floats, sides: Size | Floats) -> Floats:
    return np.asarray(np.maximum(-corners[:, :2], corners[:, 2:] - sides))


class Misfits(NamedTuple):
    """How many boxes don't fit their images in some form. Each of the three counts includes the next."""

    boxes: int
    outside: int
    far: int
    lost: int  # They are wholly outside, or specks, or have a negative size.
    flush: int  # These end on an edge, as a box that was clipped does.

    @classmethod
    def of(cls, corners: Floats, sides: Floats, speck: Floats | float = 0) -> "Misfits":
        """`sides` are those of each box's image, and a box with a side under `speck` is one."""
        lengths = corners[:, 2:] - corners[:, :2]
        lost = (lengths < speck).any(axis=1) | far_outside(corners, sides, WHOLLY)
        far = lost | far_outside(corners, sides)
        outside = far | (_overhang(corners, sides) > lengths * _SOME).any(axis=1)
        flush = (np.abs(corners / np.tile(sides, 2) - (0, 0, 1, 1)) < _FLUSH).any(axis=1)
        return cls(len(corners), *(int(each.sum()) for each in (outside, far, lost, flush)))

    @property
    def share(self) -> float:
        return self.outside / max(self.boxes, 1)

    @property
    def are_most(self) -> bool:
        return 2 * self.far > self.boxes


class Fit(NamedTuple):
    misfits: Mapping[Order, Misfits]  # For each form that the boxes may have, the usual one first.
    is_prescribed: bool = False  # The format prescribes the usual one, so that wins a tie.
    is_loose: bool = False  # The numbers have other units or places than usual, so any form is likely.

    @property
    def usual(self) -> Order:
        return next(iter(self.misfits))

    def forms(self, earlier: Order | None = None) -> list[Order]:
        """The one to take, or those among which the user must choose. An `earlier` launch settles a doubt."""
        forms = self.possible(earlier)
        return forms[:1] if self.is_prescribed and forms[0] == self.usual else forms

    def possible(self, earlier: Order | None = None) -> list[Order]:
        """Those that fit about as well as any, the likeliest first."""
        misfits = self.misfits
        forms = [form for form in misfits if not any(self._beats(rival, form) for rival in misfits)]
        # An edit may remove the boxes that told, but only another program can make it plainly wrong.
        if earlier in misfits and earlier:
            own = misfits[earlier]
            if earlier in forms or not (own.lost or own.outside >= MANY):
                return [earlier]
        # Centres fit nearly wherever a left and a top do, so the likelier of the two stands for both.
        if forms[0] is BoxForm.CENTRE:
            forms = [form for form in forms if form is not BoxForm.LEFT_TOP]
        elif self.usual in forms or not self.is_loose:
            forms = [form for form in forms if form is not BoxForm.CENTRE]
        least = min(misfits[form].share for form in forms)
        if least > 0.5:
            return forms[:1]  # None fits, which `complaint` says.
        prescribed = self.usual if self.is_prescribed else None
        return [form for form in forms if form == prescribed or misfits[form].share <= least + 0.1]

    def complaint(self, form: Order, name: str, command: str = "") -> Message | None:
        """A notice, if too many boxes don't fit in this form, or if they hint at another."""
        own = self.misfits[form]
        flush = own.flush if own.boxes >= MANY else 0
        clean = [
            each for each, theirs in self.misfits.items() if not theirs.outside and theirs.flush >= flush
        ]
        is_common = own.share >= _COMMON and (own.boxes > 1 or BoxForm.CORNERS in clean)
        has_rival = clean and (own.outside >= MANY or is_common)
        if not (has_rival or (own.are_most and own.far > 1) or own.lost >= max(MANY, own.boxes / 5)):
            return None
        return advice(
            f"Read as {_in_words(form)}, {own.outside:,} of {own.boxes:,} sampled boxes of {name} are specks "
            "or leave their images.",
            "Check that the labels are for these images, or set {} or {}.",
            *_options(command),
        )

    def _beats(self, rival: Order, form: Order) -> bool:
        own, theirs = self.misfits[form], self.misfits[rival]
        is_prescribed = self.is_prescribed and form == self.usual
        # A box over one edge fits once it is shifted by half its size, so that proves little.
        is_shift = rival is BoxForm.CENTRE or (rival is BoxForm.LEFT_TOP and is_prescribed)
        if not own.outside or theirs.outside > own.outside // (10 if is_shift else 4):
            return False
        if rival == self.usual:
            return True
        if self.is_loose:
            return own.outside >= MANY or own.share >= 0.1
        if theirs.flush - own.flush >= max(3, own.outside / 4) and own.outside > 1:
            return True  # They were clipped in the rival's form.
        if is_shift:
            is_impossible = form is BoxForm.CORNERS and own.lost > 0
            is_plain = own.outside >= MANY or (own.are_most and own.far > 1) or is_impossible
            return own.share >= _COMMON and is_plain
        # Sizes seldom pass for second corners, which exceed the first in every box.
        is_common = own.share >= _COMMON or own.outside >= max(3, own.boxes / 10) or not is_prescribed
        return is_common and (own.outside >= MANY or own.far > 0)


def several_fit(orders: Collection[Order], name: str, command: str = "") -> InputError:
    """`name` is what messages call the labels, and `command` the one whose options they name."""
    ways = ", and as ".join(_WORDS.get(each, str(each)) for each in orders)
    return InputError(
        f"The boxes of {name} fit their images as {ways}.",
        remedy(
            f"Say which is meant with {' or '.join(['{}'] * len(orders))}.",
            *(Option("columns", str(each), command) for each in orders),
        ),
    )


def read_as(order: Order, name: str, command: str = "", *, in_percent: bool = False) -> Message:
    """The notice of an order that wasn't prescribed or stated."""
    words = _in_words(order) + " in percent" * in_percent
    text = f"The boxes of {name} are read as {words}, since that fits their images."
    return advice(text, "If it is wrong, set {} or {}.", *_options(command))


def _in_words(order: Order) -> str:
    return f"{_WORDS[order]} ({order})" if order in _WORDS else str(order)


def _options(command: str) -> list[Option]:
    return [Option(name, "", command) for name in ("columns", "units")]

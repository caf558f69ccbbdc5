"""The one `Reading` under which a sample of a dataset's boxes fit their images."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.messages import Message, Option, advice, remedy
from hbb2obb_gui.dataset.formats.columns import BoxForm, Columns
from hbb2obb_gui.dataset.formats.readings import (
    ImageReading,
    Mismatch,
    Order,
    OtherPicture,
    Reading,
    Stated,
    far_outside,
    overhang,
)
from hbb2obb_gui.dataset.labels.interface import Units

_T = TypeVar("_T")
ALL_FILES = ""  # The key of the reading of every file that has none of its own.
_SAMPLED_IMAGES, _SAMPLED_BOXES, _TRIED_IMAGES = 60, 3_000, 1_000
_FILES_APART = 8  # Up to this many files of many images are each sampled, and may each have a reading.
_MANY = 5  # Fewer boxes over the edge than this may be chance.
_WORDS: dict[Order, str] = {
    BoxForm.CENTRE: "centre and size",
    BoxForm.CORNERS: "two corners",
    BoxForm.LEFT_TOP: "left, top and size",
}


def sample_of(
    by_file: Mapping[str, Sequence[_T]], read: Callable[[_T], Stated | None]
) -> dict[str, list[Stated]]:
    """Images from all over each file. `by_file` has them in an order that no launch changes."""
    if not 1 < len(by_file) <= _FILES_APART:
        by_file = {ALL_FILES: [image for file in sorted(by_file) for image in by_file[file]]}
    return {file: list(islice(_spread(by_file[file], read), _SAMPLED_IMAGES)) for file in sorted(by_file)}


def _spread(images: Sequence[_T], read: Callable[[_T], Stated | None]) -> Iterator[Stated]:
    step, boxes = len(images) // _SAMPLED_IMAGES + 1, 0
    for image in islice((each for start in range(step) for each in images[start::step]), _TRIED_IMAGES):
        if boxes < _SAMPLED_BOXES and (stated := read(image)) and len(stated.boxes):
            boxes += len(stated.boxes)
            yield stated


class Choice(NamedTuple):
    """What the user has stated, and what was found at an earlier launch, which settles what is in doubt."""

    units: Units | None = None
    columns: Columns | None = None
    earlier: Mapping[str, Reading] = {}
    command: str = ""  # The one whose options the messages name.

    def readings(
        self, sample: Mapping[str, Sequence[Stated]], name: str
    ) -> tuple[dict[str, Reading], list[Message]]:
        """By file, and the notices. `name` is what they call all files. Raises where several readings fit."""
        files = {file: self._evidence(images, file) for file, images in sample.items() if images}
        are_alike = len({each.normalised for each in files.values()}) < 2 and (
            not files or set.intersection(*(set(each.fitting()) for each in files.values()))
        )
        if are_alike and (len(files) > 1 or ALL_FILES not in files):
            files = {ALL_FILES: self._evidence([each for own in sample.values() for each in own], ALL_FILES)}
        readings, notices = dict[str, Reading](), list[Message]()
        for file, evidence in files.items():
            readings[file] = self._reading(evidence, file or name)
            notices += self._notices(evidence, readings[file], file or name)
        return {ALL_FILES: next(iter(readings.values())), **readings}, notices

    def _option(self, name: str, value: str = "") -> Option:
        return Option(name, value, self.command)

    def _evidence(self, images: Sequence[Stated], file: str) -> "_Evidence":
        earlier = self.earlier.get(file) or self.earlier.get(ALL_FILES, Reading())
        normalised = earlier.normalised
        if self.units:
            normalised = self.units is not Units.PIXELS
        elif images:
            are_small = np.concatenate([each.are_small for each in images])
            # Boxes in pixels may have been added to normalised ones, but no dataset has so many specks.
            is_most = are_small.all() or are_small.sum() >= max(len(are_small) / 2, 2)
            is_so = are_small.any() if normalised else is_most and any(each.has_shares for each in images)
            normalised = bool(is_so)
        doubtful = [each for each in images if len(each.forms) > 1]
        limits = [_limits(each, Reading(normalised=normalised), self.units) for each in doubtful]
        forms = (self.columns or form for each in doubtful for form in each.forms)
        misfits = {
            form: _Misfits.of(
                np.concatenate([each.corners(form) for each in doubtful]), np.concatenate(limits)
            )
            for form in dict.fromkeys(forms)
        }
        prescribed = next((each.forms[0] for each in doubtful if each.is_prescribed), None)
        return _Evidence(images, normalised, misfits, prescribed, earlier)

    def _reading(self, evidence: "_Evidence", name: str) -> Reading:
        form, *rivals = fitting = evidence.fitting()
        if rivals and form is not evidence.prescribed:
            forms = list(filter(None, fitting))
            ways = ", and as ".join(_WORDS[each] for each in forms)
            raise InputError(
                f"The boxes of {name} fit their images as {ways}.",
                remedy(
                    f"Say which is meant with {' or '.join(['{}'] * len(forms))}.",
                    *(self._option("columns", str(each)) for each in forms),
                ),
            )
        form = self.columns or form
        return Reading(form, evidence.normalised, _followed(evidence.images, form, evidence.earlier.follows))

    def _notices(self, evidence: "_Evidence", reading: Reading, name: str) -> Iterator[Message]:
        if evidence.normalised and evidence.images and not self.units:
            text = f"The boxes of {name} would be specks in pixels, so they are read as normalised, 0 to 1."
            yield advice(text, "If they are pixels, give {}.", self._option("units", Units.PIXELS))
        own_readings = (ImageReading.of(each, reading, self.units) for each in evidence.images)
        moved = {
            each.pixels.orientation != 1
            for each in own_readings
            if each.pixels.moves and not each.writes_shares
        }
        for is_turned in sorted(moved):
            cause = "without their EXIF orientation" if is_turned else "at another size than they have now"
            how = "turned" if is_turned else "scaled"
            text = f"{name} has images labelled {cause}, so their boxes are {how}."
            yield advice(
                text, "To take them as they are written, give {}.", self._option("units", Units.PIXELS)
            )
        form = reading.form
        if not (form and (own := evidence.misfits.get(form))):
            return
        words = f"{_WORDS[form]} ({form})" if form in _WORDS else str(form)
        columns = self._option("columns")
        clean = [each for each, theirs in evidence.misfits.items() if not theirs.outside]
        is_many = own.outside >= _MANY
        if (is_many and clean) or (
            own.share >= 0.25 and (is_many or own.negative or BoxForm.CORNERS in clean)
        ):
            some = f"{own.outside:,} of {own.boxes:,} sampled boxes of {name}"
            text = f"Read as {words}, {some} don't fit their images."
            yield advice(text, "If the numbers mean something else, say so with {}.", columns)
        elif form not in (self.columns, evidence.prescribed):
            text = f"The boxes of {name} are read as {words}, since that fits their images."
            yield advice(text, "If it is wrong, say what the numbers are with {}.", columns)


class _Misfits(NamedTuple):
    """How many boxes don't fit their images in some form. Each of the three counts includes the next."""

    boxes: int
    outside: int
    far: int
    negative: int
    flush: int  # These end on the right or lower edge, as a box that was clipped does.

    @classmethod
    def of(cls, corners: Floats, limits: Floats) -> "_Misfits":
        negative = (corners[:, 2:] < corners[:, :2]).any(axis=1)
        far = negative | far_outside(corners, limits)
        outside = far | (overhang(corners, limits) > 0).any(axis=1)
        flush = (np.abs(corners[:, 2:] / limits - 1) < 0.003).any(axis=1)
        return cls(len(corners), *(int(each.sum()) for each in (outside, far, negative, flush)))

    @property
    def share(self) -> float:
        return self.outside / self.boxes


class _Evidence(NamedTuple):
    images: Sequence[Stated]
    normalised: bool
    misfits: Mapping[Order, _Misfits]  # For each form that the boxes may have, the likeliest first.
    prescribed: BoxForm | None
    earlier: Reading

    def fitting(self) -> Sequence[Order | None]:
        """The forms that fit about as well as any, the likeliest first."""
        misfits, before = self.misfits, self.earlier.form
        if not misfits:
            return [before]
        usual = next(iter(misfits))
        forms = [form for form in misfits if not any(self._beats(rival, form) for rival in misfits)]
        if (
            before
            and (own := misfits.get(before))
            and (before in forms or not (own.negative or own.outside >= _MANY))
        ):
            return [before]
        # Centres fit nearly wherever a left and a top do, and are usual only among normalised numbers.
        if forms[0] is BoxForm.CENTRE:
            forms = [form for form in forms if form is not BoxForm.LEFT_TOP]
        elif usual in forms or not self.normalised:
            forms = [form for form in forms if form is not BoxForm.CENTRE]
        least = min(misfits[form].share for form in forms)
        if least > 0.5:
            return forms[:1]  # None fits, which a notice says.
        return [form for form in forms if form is self.prescribed or misfits[form].share <= least + 0.1]

    def _beats(self, rival: Order, form: Order) -> bool:
        own, theirs = self.misfits[form], self.misfits[rival]
        if not own.outside or theirs.outside > own.outside // (20 if rival is BoxForm.CENTRE else 4):
            return False
        if rival is next(iter(self.misfits)):
            return True
        if self.normalised:
            return own.outside >= _MANY or own.share >= 0.1
        if rival is BoxForm.CENTRE:  # Any box over the right edge would fit if it were centred there.
            were_clipped = theirs.flush - own.flush >= max(3, own.outside / 4)
            return were_clipped or (own.share >= 0.25 and (own.outside >= _MANY or own.negative > 0))
        is_common = own.share >= 0.25 or form is not self.prescribed
        return is_common and (own.outside >= _MANY or own.far > 0)


def _limits(stated: Stated, reading: Reading, units: Units | None) -> Floats:
    """For each box, the sides of the largest picture that it may have been drawn on."""
    other, own = stated.other_picture, ImageReading.of(stated, reading, units)
    sides = np.maximum(stated.header.size, other.placement.source if other else stated.size or 0)
    is_share = (stated.are_small | own.is_forced) & bool(own.shares)
    return np.where(is_share[:, None], (own.shares or own.pixels).source, sides)


def _followed(
    images: Sequence[Stated], form: Order | None, earlier: Mapping[Mismatch, bool]
) -> dict[Mismatch, bool]:
    """For each mismatch on which the boxes have a say, whether they were drawn on the other picture."""
    by_kind, follows = defaultdict[Mismatch, list[tuple[Stated, OtherPicture]]](list), dict(earlier)
    for each in images:
        if other := each.other_picture:
            by_kind[other.mismatch].append((each, other))
    for kind, pairs in by_kind.items():
        votes = [each.fits_only(other, form) for each, other in pairs]
        lead = votes.count(True) - votes.count(False)
        # Each of a picture and its turned self has room that the other lacks, so there any lead counts.
        is_turn = kind in (Mismatch.TURNED, Mismatch.UNTOLD)
        if abs(lead) >= (1 if is_turn else max(len(votes) / 10, min(len(votes) / 4, 2))):
            follows[kind] = lead > 0
        elif kind is Mismatch.SCALED and _have_shrunk(pairs, form):
            follows[kind] = False
        elif lead:  # Those few are over the edge.
            follows.setdefault(kind, kind.is_usually_followed)
    # A tool that ignored the orientation of every image on its side has ignored that of the others too.
    on_their_side = sum(each.header.size != each.header.stored_size for each in images)
    if len(by_kind[Mismatch.TURNED]) == on_their_side > 0 and follows.get(Mismatch.TURNED, True):
        follows.setdefault(Mismatch.UNTOLD, True)
    return follows


def _have_shrunk(pairs: Sequence[tuple[Stated, OtherPicture]], form: Order | None) -> bool:
    """Whether so many boxes lie within their much smaller images that they must have shrunk with them."""
    smaller = [each for each, other in pairs if other.placement.scale.max() < 0.75 and not each.has_shares]
    if len(smaller) < _MANY or any(
        far_outside(each.corners(form), each.header.size).any() for each in smaller
    ):
        return False
    return len(np.unique(np.concatenate([each.boxes.bounds for each in smaller]), axis=0)) >= 4 * _MANY

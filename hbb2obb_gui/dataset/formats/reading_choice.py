"""The one `Reading` under which a sample of a dataset's boxes fit their images."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np

from hbb2obb_gui.core.geometry import Floats
from hbb2obb_gui.core.messages import Message, Option, advice
from hbb2obb_gui.dataset.formats.box_fit import MANY, Fit, Misfits, Order, far_outside, read_as, several_fit
from hbb2obb_gui.dataset.formats.columns import BoxForm, Columns
from hbb2obb_gui.dataset.formats.readings import (
    MUCH_SMALLER,
    ImageReading,
    Mismatch,
    OtherPicture,
    Reading,
    Stated,
)
from hbb2obb_gui.dataset.labels.interface import Units

_T = TypeVar("_T")
ALL_FILES = ""  # The key of the reading of every file that has none of its own.
_SAMPLED_IMAGES, _SAMPLED_BOXES, _TRIED_IMAGES = 60, 3_000, 1_000
_GLANCE = 12  # So many images are enough where they leave no doubt.
_FILES_APART = 8  # Up to this many files of many images are each sampled, and may each have a reading.


def sample_of(
    by_file: Mapping[str, Sequence[_T]], read: Callable[[_T], Stated | None]
) -> dict[str, list[Stated]]:
    """Images from all over each file. `by_file` has them in an order that no launch changes."""
    if not 1 < len(by_file) <= _FILES_APART:
        by_file = {ALL_FILES: [image for file in sorted(by_file) for image in by_file[file]]}
    return {file: _sample(by_file[file], read) for file in sorted(by_file)}


def _sample(images: Sequence[_T], read: Callable[[_T], Stated | None]) -> list[Stated]:
    sample, boxes = list[Stated](), 0
    for image in Random(0).sample(images, min(len(images), _TRIED_IMAGES)):
        if not ((stated := read(image)) and len(stated.boxes)):
            continue
        sample.append(stated)
        boxes += len(stated.boxes)
        if boxes >= _SAMPLED_BOXES or len(sample) == _SAMPLED_IMAGES:
            break
        if len(sample) == _GLANCE and _leaves_no_doubt(sample):
            break
    return sample


def _leaves_no_doubt(sample: Sequence[Stated]) -> bool:
    """The boxes are in pixels of their upright images, and only the usual form fits them all."""
    if any(each.other_picture or each.is_normalised for each in sample):
        return False
    if not (fit := _fit_of(sample, Choice(), None)):
        return True
    usual, *others = fit.misfits.values()
    return not usual.outside and all(each.outside > 1 for each in others)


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
        are_alike = len({each.units for each in files.values()}) < 2 and (
            not files or set.intersection(*(each.possible for each in files.values()))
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
        normalised = self.units is not Units.PIXELS if self.units else _are_normalised(images, earlier)
        units = Units.NORMALIZED if normalised else None
        return _Evidence(images, units, _fit_of(images, self, units), earlier)

    def _reading(self, evidence: "_Evidence", name: str) -> Reading:
        forms = evidence.fit.forms(evidence.earlier.form) if evidence.fit else []
        if len(forms) > 1:
            raise several_fit(forms, name, self.command)
        form, images = self.columns or next(iter(forms), evidence.earlier.form), evidence.images
        follows = _followed(images, form, evidence.earlier.follows)
        odd_sizes = sum(each.size not in (None, each.header.size, each.header.stored_size) for each in images)
        return Reading(form, evidence.units, follows, sizes_are_right=len(images) >= MANY * max(odd_sizes, 1))

    def _notices(self, evidence: "_Evidence", reading: Reading, name: str) -> Iterator[Message]:
        if reading.normalised and evidence.images and not self.units:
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
        fit, form = evidence.fit, reading.form
        if not (fit and form):
            yield from self._outside(evidence.images, reading, name)
        elif complaint := fit.complaint(form, name, self.command):
            yield complaint
        elif not (self.columns or (fit.is_prescribed and form is fit.usual)):
            yield read_as(form, name, self.command)

    def _outside(self, images: Sequence[Stated], reading: Reading, name: str) -> Iterator[Message]:
        """For files that state their boxes' form, so that no other can be tried."""
        far = [far_outside(each.corners(None), _limits(each, reading, self.units)) for each in images]
        if 2 * (count := sum(map(np.sum, far))) >= (boxes := sum(map(len, far))) > 1:
            yield Message(
                f"{count:,} of {boxes:,} sampled boxes of {name} leave their images. Check that the labels "
                "are for these images, at this size."
            )


class _Evidence(NamedTuple):
    images: Sequence[Stated]
    units: Units | None
    fit: Fit | None
    earlier: Reading

    @property
    def possible(self) -> set[Order | None]:
        return set(self.fit.possible(self.earlier.form)) if self.fit else {self.earlier.form}


def _are_normalised(images: Sequence[Stated], earlier: Reading) -> bool:
    """Boxes in pixels may have been added to normalised ones, but no dataset has so many specks."""
    if not images:
        return earlier.normalised
    are_small = np.concatenate([each.are_small for each in images])
    if earlier.normalised:
        return bool(are_small.any())
    are_most = are_small.all() or are_small.sum() >= max(len(are_small) / 2, 2)
    return bool(are_most) and any(each.has_shares for each in images)


def _fit_of(images: Sequence[Stated], choice: Choice, units: Units | None) -> Fit | None:
    """None if the files state their boxes' form. `units` are those that were found."""
    doubtful = [each for each in images if len(each.forms) > 1]
    if not doubtful:
        return None
    sides = np.concatenate([_limits(each, Reading(units=units), choice.units) for each in doubtful])
    forms = dict.fromkeys(choice.columns or form for each in doubtful for form in each.forms)
    if units and not doubtful[0].is_prescribed and BoxForm.CENTRE in forms:
        forms = {BoxForm.CENTRE: None} | forms  # Normalised numbers are usually YOLO's.
    corners = {form: np.concatenate([each.corners(form) for each in doubtful]) for form in forms}
    misfits = {form: Misfits.of(each, sides) for form, each in corners.items()}
    return Fit(misfits, doubtful[0].is_prescribed, is_loose=bool(units))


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
    smaller = [
        each for each, other in pairs if other.placement.scale.max() < MUCH_SMALLER and not each.has_shares
    ]
    if len(smaller) < MANY or any(
        far_outside(each.corners(form), each.header.size).any() for each in smaller
    ):
        return False
    return len(np.unique(np.concatenate([each.boxes.bounds for each in smaller]), axis=0)) >= 4 * MANY

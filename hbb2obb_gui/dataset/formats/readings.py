"""What the numbers in files that name their classes mean: the one reading under which the boxes fit.

A dataset's `Reading` is chosen from a sample of its images. An `ImageReading` applies it to one of them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Floats, Mask, Size
from hbb2obb_gui.core.messages import Message, Option, advice, remedy
from hbb2obb_gui.dataset.formats.annotation import NEGATIVE, Annotation, Details
from hbb2obb_gui.dataset.formats.columns import BoxForm, Columns
from hbb2obb_gui.dataset.formats.placement import Placement
from hbb2obb_gui.dataset.formats.yolo.labels import LARGEST_NORMALIZED
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.labels.interface import Units

_T = TypeVar("_T")
ALL_FILES = ""  # The key of the reading of every file that has none of its own.
_SAMPLED_IMAGES, _SAMPLED_BOXES, _TRIED_IMAGES = 60, 3_000, 1_000
_FILES_APART = 8  # Up to this many files of many images are each sampled, and may each have a reading.
_MANY = 5  # Fewer boxes over the edge than this may be chance.
_WORDS = {
    BoxForm.CENTRE: "centre and size",
    BoxForm.CORNERS: "two corners",
    BoxForm.LEFT_TOP: "left, top and size",
}


class Mismatch(StrEnum):
    """How the picture that the boxes were drawn on may differ from the upright image."""

    SCALED = "scaled"  # The stated size has the image's proportions.
    STRETCHED = "stretched"  # It has others.
    TURNED = "turned"  # It has those before the EXIF rotation.
    UNTOLD = "untold"  # There is an EXIF orientation, and no size tells whether it was applied.


class Reading(Struct, frozen=True):
    form: BoxForm | None = None  # Of the objects that have `forms`.
    normalised: bool = False
    follows: dict[Mismatch, bool] = {}  # Whether the boxes were drawn on that other picture, where known.


class Stated(NamedTuple):
    """An image's boxes as its format gives them."""

    boxes: Boxes
    size: Size | None  # As the label file has it.
    header: Header
    forms: tuple[BoxForm, ...] = ()  # As in `Annotation`, for the boxes that have no outline of their own.
    is_prescribed: bool = False

    @classmethod
    def of(cls, annotations: Iterable[Annotation | None], size: Size | None, header: Header) -> "Stated":
        boxed = [each for each in annotations if each and each.box]
        boxes = Boxes.of([each.box for each in boxed if each.box])
        prescribed = next((each.prescribed for each in boxed if each.prescribed), ())
        forms = prescribed or next((each.forms for each in boxed if each.forms), ())
        return cls(boxes, size, header, forms, bool(prescribed))

    def bounds(self, form: BoxForm | None) -> Floats:
        """In the file's units. Sizes may be negative."""
        bounds, outlines = self.boxes.bounds, self.boxes.outlines
        if not self.forms:
            return bounds
        read = _in_form(bounds, self.forms, self.is_prescribed, form)
        has_border = outlines is not None and np.array([[bool(box.border)] for box in self.boxes])
        return np.where(has_border, bounds, read)

    def corners(self, form: BoxForm | None) -> Floats:
        return geometry.to_corners(self.bounds(form))

    @property
    def looks_normalised(self) -> bool:
        """Clipping leaves specks in the very corner, and some tools write 0 0 1 1 for no box."""
        if not len(self.boxes) or self.boxes.bounds.max() > LARGEST_NORMALIZED:
            return False
        corners = self.corners(None) if self.is_prescribed or not self.forms else self.boxes.bounds
        return bool((corners.round(9) % 1).any() and (corners[:, :2] > 1e-9).any())

    @property
    def other_picture(self) -> tuple[Mismatch, Placement] | None:
        """The one that its boxes may have been drawn on, in place of the upright image."""
        header, size = self.header, self.size
        if header.orientation == 1 and size in (None, header.size):
            return None
        turn = Placement(size or header.stored_size, header.size, header.orientation)
        if size is None:
            return Mismatch.UNTOLD, turn
        is_upright, is_stored = (_is_resized(size, each) for each in (header.size, header.stored_size))
        if size == header.size:
            return (Mismatch.UNTOLD, turn) if size == header.stored_size else None
        if is_stored and header.orientation >= 5 and (size == header.stored_size or not is_upright):
            return Mismatch.TURNED, turn
        if not is_upright and _is_resized(size[::-1], header.size):
            return None  # Width and height are swapped, or the image was turned, but which way?
        return Mismatch.SCALED if is_upright else Mismatch.STRETCHED, Placement(size, header.size)

    def fits_only(self, other: Placement, form: BoxForm | None) -> bool | None:
        """True if the boxes fit that picture and not the image, False for the reverse."""
        corners = self.corners(form)
        there, here = (not _far_outside(corners, size).any() for size in (other.source, other.target))
        return None if there == here else there


class ImageReading(NamedTuple):
    pixels: Placement  # For numbers in pixels.
    shares: Placement | None = None  # For normalised ones, if the image may have any.
    is_forced: bool = False  # All its numbers are in one of the units, whatever they look like.
    writes_shares: bool = False
    mismatch: Mismatch | None = None  # Whether or not `pixels` follows it.

    @classmethod
    def of(cls, stated: Stated, reading: Reading, units: Units | None = None) -> "ImageReading":
        """`units` as the user has stated them. Stated pixels are those of the upright image as it is."""
        size, (mismatch, other) = stated.header.size, stated.other_picture or (None, None)
        pixels = Placement(size, size)
        if mismatch and other and units is not Units.PIXELS:
            follows = reading.follows.get(mismatch)
            follows = stated.fits_only(other, reading.form) if follows is None else follows
            if follows or (follows is None and mismatch in (Mismatch.SCALED, Mismatch.TURNED)):
                pixels = other
        if units is Units.PIXELS or not (units or reading.normalised or stated.looks_normalised):
            return cls(pixels, mismatch=mismatch)
        are_small = stated.boxes.bounds.max(axis=1) <= LARGEST_NORMALIZED
        writes_shares = bool(units or are_small.any() or not len(are_small))
        side = 100 if units is Units.PERCENT else 1
        return cls(pixels, pixels._replace(source=(side, side)), bool(units), writes_shares, mismatch)

    @property
    def moves(self) -> bool:
        return bool(self.shares or self.pixels.moves)

    @property
    def for_new(self) -> Placement:
        return self.shares if self.shares and self.writes_shares else self.pixels

    def placement(self, numbers: Floats) -> Placement:
        """Each shape goes by its own numbers, since another tool may have added pixels to normalised ones."""
        if self.shares and (self.is_forced or numbers.max(initial=0) <= LARGEST_NORMALIZED):
            return self.shares
        return self.pixels

    def box(self, box: Box) -> Box:
        """From the file's units to the image's pixels. A pose's keypoints may be in other units than it."""
        moved = self.placement(box.bounds).box(box)
        if self.shares and box.outline and not box.border:
            return moved._replace(outline=self._placement_of(box.outline.points).box(box).outline)
        return moved

    def details(self, details: Details) -> Details:
        if not self.shares:
            return self.pixels.details(details)
        points = details.mask.points() if details.mask else None
        placement = self.pixels if points is None else self.placement(points)
        return placement.details(details._replace(area=np.nan))  # Its units are anyone's guess.

    def _placement_of(self, points: Sequence[tuple[float, float]]) -> Placement:
        return self.pixels if np.max(points) > LARGEST_NORMALIZED else self.shares or self.pixels


def form_among(forms: Sequence[BoxForm], chosen: BoxForm | None) -> BoxForm:
    """A lone form is one that the file states."""
    return chosen if chosen and len(forms) > 1 else forms[0]


def in_form(annotation: Annotation, chosen: BoxForm | None) -> Annotation:
    """With true bounds, in the file's units."""
    box, forms = annotation.box, annotation.forms or annotation.prescribed
    if not (box and forms) or (annotation.prescribed and chosen in (None, forms[0])):
        return annotation
    bounds = _in_form(box.bounds, forms, bool(annotation.prescribed), chosen)
    if bounds[2:].min() < 0:
        return annotation._replace(box=None, fault=NEGATIVE)
    return annotation._replace(box=box._replace(bounds=bounds))


def sample_of(
    by_file: Mapping[str, Sequence[_T]], read: Callable[[_T], Stated | None]
) -> dict[str, list[Stated]]:
    """Images from all over each file. `by_file` has them in an order that no launch changes."""
    if not 1 < len(by_file) <= _FILES_APART:
        by_file = {ALL_FILES: [image for file in sorted(by_file) for image in by_file[file]]}
    return {file: list(_spread(by_file[file], read)) for file in sorted(by_file)}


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
        everything = [each for images in sample.values() for each in images]
        files = {file: images for file, images in sample.items() if file != ALL_FILES and images}
        fitting = [set(self._fitting(images)) for images in files.values()]
        are_normalised = set(map(self._is_normalised, files.values()))
        if not files or (len(are_normalised) == 1 and set.intersection(*fitting)):
            groups = {ALL_FILES: everything}
        else:
            groups = {file: list(images) for file, images in files.items()}
        readings = {file: self._reading(images, file, file or name) for file, images in groups.items()}
        notices = [
            each
            for file, images in groups.items()
            for each in self._notices(images, readings[file], file or name)
        ]
        return {ALL_FILES: next(iter(readings.values())), **readings}, notices

    def _reading(self, images: Sequence[Stated], file: str, name: str) -> Reading:
        earlier = self.earlier.get(file) or self.earlier.get(ALL_FILES, Reading())
        form, *rivals = fitting = self._fitting(images)
        if earlier.form in fitting:
            form = earlier.form
        elif form and rivals and not self._is_prescribed(images, form):
            forms = [each for each in fitting if each]
            raise InputError(
                f"The boxes of {name} fit their images as {' and as '.join(_WORDS[each] for each in forms)}.",
                remedy(
                    f"Say which is meant with {' or '.join(['{}'] * len(forms))}.",
                    *(Option("columns", str(each), self.command) for each in forms),
                ),
            )
        normalised = self._is_normalised(images) if images else earlier.normalised
        return Reading(form, normalised, earlier.follows | _followed(images, form))

    def _is_normalised(self, images: Sequence[Stated]) -> bool:
        if self.units:
            return self.units is not Units.PIXELS
        small = sum(int((each.boxes.bounds.max(axis=1) <= LARGEST_NORMALIZED).sum()) for each in images)
        is_most = 2 * small >= sum(len(each.boxes) for each in images)
        return is_most and any(_small_part(each).looks_normalised for each in images)

    def _is_prescribed(self, images: Sequence[Stated], form: BoxForm) -> bool:
        return any(each.is_prescribed and each.forms[0] is form for each in images)

    def _misfits(self, images: Sequence[Stated]) -> "dict[BoxForm, _Misfits]":
        """For each form that the images in doubt may have, the likeliest first."""
        images = [each for each in images if len(each.forms) > 1]
        units, as_is = self.units, Reading(normalised=self._is_normalised(images))
        limits = [_limits(each, ImageReading.of(each, as_is, units)) for each in images]
        return {
            form: _Misfits.of(np.concatenate([each.corners(form) for each in images]), np.concatenate(limits))
            for form in dict.fromkeys(form for each in images for form in each.forms)
        }

    def _fitting(self, images: Sequence[Stated]) -> list[BoxForm | None]:
        """The forms that no other clearly beats, the likeliest first."""
        if self.columns:
            return [self.columns.form]
        misfits, normalised = self._misfits(images), self._is_normalised(images)
        if not misfits:
            return [None]
        usual = next(iter(misfits))

        def beats(rival: BoxForm, form: BoxForm) -> bool:
            own, theirs = misfits[form], misfits[rival]
            if not own.outside or theirs.outside > own.outside // (20 if rival is BoxForm.CENTRE else 4):
                return False
            if rival is usual:
                return True
            if normalised:
                return own.outside >= _MANY or own.share >= 0.1
            if rival is BoxForm.CENTRE:  # Any box over the right edge would fit if it were centred there.
                return own.share >= 0.25 and (own.outside >= _MANY or own.negative > 0)
            return own.share >= 0.25 and (own.outside >= _MANY or own.far > 0)

        fitting = [form for form in misfits if not any(beats(rival, form) for rival in misfits)]
        if min(misfits[form].share for form in fitting) > 0.5 and usual in fitting:
            return [usual]  # None fits, which a notice says.
        if fitting[0] is BoxForm.CENTRE:
            return [BoxForm.CENTRE]
        # Centres fit nearly wherever a left and a top do, and are usual only among normalised numbers.
        is_rival = normalised and usual not in fitting
        return [form for form in fitting if is_rival or form is not BoxForm.CENTRE]

    def _notices(self, images: Sequence[Stated], reading: Reading, name: str) -> Iterator[Message]:
        if reading.normalised and not self.units:
            text = f"The boxes of {name} would be specks in pixels, so they are read as normalised, 0 to 1."
            yield advice(text, "If they are pixels, give {}.", Option("units", Units.PIXELS, self.command))
        misfits, form = self._misfits(images), reading.form
        if form not in misfits or form is None:
            return
        own, columns = misfits[form], Option("columns", command=self.command)
        words = f"{_WORDS[form]} ({form})"
        if own.share >= 0.25 and (own.outside >= _MANY or own.negative or self._has_corners(misfits)):
            text = f"Read as {words}, {own.share:.0%} of the boxes sampled in {name} don't fit their images."
            yield advice(text, "If the numbers mean something else, say so with {}.", columns)
        elif not (self.columns or self._is_prescribed(images, form)):
            text = f"The boxes of {name} are read as {words}, since that fits their images."
            yield advice(text, "If it is wrong, say what the numbers are with {}.", columns)

    def _has_corners(self, misfits: "Mapping[BoxForm, _Misfits]") -> bool:
        return not self.columns and BoxForm.CORNERS in misfits and not misfits[BoxForm.CORNERS].outside


class _Misfits(NamedTuple):
    """How many boxes don't fit their images. Each count includes the next."""

    boxes: int
    outside: int
    far: int
    negative: int

    @classmethod
    def of(cls, corners: Floats, limits: Floats) -> "_Misfits":
        negative = (corners[:, 2:] < corners[:, :2]).any(axis=1)
        far = negative | _far_outside(corners, limits)
        outside = far | (_overhang(corners, limits) > 0).any(axis=1)
        return cls(len(corners), int(outside.sum()), int(far.sum()), int(negative.sum()))

    @property
    def share(self) -> float:
        return self.outside / self.boxes


def _in_form(bounds: Floats, forms: Sequence[BoxForm], is_prescribed: bool, chosen: BoxForm | None) -> Floats:
    numbers = forms[0].numbers(list(bounds.T)) if is_prescribed else list(bounds.T)
    return np.array(form_among(forms, chosen).frame(numbers)[:4]).T


def _spread(images: Sequence[_T], read: Callable[[_T], Stated | None]) -> Iterator[Stated]:
    step, found, boxes = len(images) // _SAMPLED_IMAGES + 1, 0, 0
    order = (at for start in range(step) for at in range(start, len(images), step))
    for at, _ in zip(order, range(_TRIED_IMAGES), strict=False):
        if (stated := read(images[at])) and len(stated.boxes):
            yield stated
            found, boxes = found + 1, boxes + len(stated.boxes)
            if found >= _SAMPLED_IMAGES or boxes >= _SAMPLED_BOXES:
                return


def _small_part(stated: Stated) -> Stated:
    return stated._replace(boxes=stated.boxes[stated.boxes.bounds.max(axis=1) <= LARGEST_NORMALIZED])


def _limits(stated: Stated, reading: ImageReading) -> Floats:
    """For each box, the sides of the largest picture that it may have been drawn on."""
    other = stated.other_picture
    sides = np.maximum(stated.header.size, other[1].source if other else stated.size or 0)
    is_share = (stated.boxes.bounds.max(axis=1) <= LARGEST_NORMALIZED) | reading.is_forced
    return np.where(
        (is_share & bool(reading.shares))[:, None], (reading.shares or reading.pixels).source, sides
    )


def _overhang(corners: Floats, sides: Size | Floats) -> Floats:
    """By how much each box juts out along each axis, beyond what rounding or a slip of the hand explains."""
    return np.asarray(np.maximum(-corners[:, :2], corners[:, 2:] - sides) - np.multiply(sides, 0.01))


def _far_outside(corners: Floats, sides: Size | Floats) -> Mask:
    return np.asarray((_overhang(corners, sides) > np.abs(corners[:, 2:] - corners[:, :2]) / 4).any(axis=1))


def _is_resized(stated: Size, real: Size) -> bool:
    return abs(stated[0] * real[1] - stated[1] * real[0]) <= max(*stated, *real)  # To a pixel's rounding.


def _followed(images: Sequence[Stated], form: BoxForm | None) -> dict[Mismatch, bool]:
    """For each mismatch on which the boxes have a say, whether they were drawn on the other picture."""
    by_kind, follows = defaultdict[Mismatch, list[tuple[Stated, Placement]]](list), {}
    for each in images:
        if other := each.other_picture:
            by_kind[other[0]].append((each, other[1]))
    for kind, pairs in by_kind.items():
        votes = [each.fits_only(other, form) for each, other in pairs]
        lead = votes.count(True) - votes.count(False)
        if abs(lead) >= len(votes) / 4:
            follows[kind] = lead > 0
        elif kind is Mismatch.SCALED and _avoid_the_margin(pairs, form):
            follows[kind] = False
        elif kind is not Mismatch.UNTOLD and len(votes) >= _MANY and any(each is not None for each in votes):
            follows[kind] = kind is not Mismatch.STRETCHED  # The few that disagree are over the edge.
    # A tool that ignored the orientation of every image on its side has ignored that of the others too.
    on_their_side = sum(each.header.size != each.header.stored_size for each in images)
    if len(by_kind[Mismatch.TURNED]) == on_their_side > 0 and follows.get(Mismatch.TURNED, True):
        follows[Mismatch.UNTOLD] = True
    return follows


def _avoid_the_margin(pairs: Sequence[tuple[Stated, Placement]], form: BoxForm | None) -> bool:
    """Whether so many boxes lie within their much smaller images that they must have shrunk with them."""
    shrunk = [(each.corners(form), other.target) for each, other in pairs if other.scale.max() < 0.75]
    if len(shrunk) < _MANY or any(each.looks_normalised for each, _ in pairs):
        return False
    distinct = np.unique(np.concatenate([corners for corners, _ in shrunk]), axis=0)
    return len(distinct) >= 4 * _MANY and not any(_far_outside(*each).any() for each in shrunk)

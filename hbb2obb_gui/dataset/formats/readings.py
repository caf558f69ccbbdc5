"""What a label file's numbers mean. `reading_choice` and `yolo/fitting` find a dataset's `Reading`."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hbb2obb_gui.core import geometry
from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.geometry import Floats, Mask, Size
from hbb2obb_gui.dataset.formats.annotation import NEGATIVE, Annotation, Details
from hbb2obb_gui.dataset.formats.box_fit import FAR, WHOLLY, Order, far_outside
from hbb2obb_gui.dataset.formats.columns import BoxForm, Columns
from hbb2obb_gui.dataset.formats.placement import Placement
from hbb2obb_gui.dataset.formats.yolo.labels import LARGEST_NORMALIZED
from hbb2obb_gui.dataset.image_header import Header
from hbb2obb_gui.dataset.labels.interface import Units

MUCH_SMALLER = 0.75  # An image's sides, as a share of those that are stated.


class Mismatch(StrEnum):
    """How the picture that the boxes were drawn on may differ from the upright image."""

    SCALED = "scaled"  # The stated size has the image's proportions.
    STRETCHED = "stretched"  # It has others.
    TURNED = "turned"  # It has those before the EXIF rotation.
    UNTOLD = "untold"  # There is an EXIF orientation, and no size tells whether it was applied.

    @property
    def is_usually_followed(self) -> bool:
        """Whether boxes that fit both pictures are taken as drawn on the other one."""
        return self in (Mismatch.SCALED, Mismatch.TURNED)


_Stored = tuple[str, Units | None, dict[Mismatch, bool], tuple[int, int] | None]


class OtherPicture(NamedTuple):
    mismatch: Mismatch
    placement: Placement


class Reading(NamedTuple):
    """What a dataset's numbers were found to mean, where its files don't say."""

    form: Order | None = None  # Of the objects that leave it in doubt. For YOLO text, the whole row's.
    units: Units | None = None  # Where they aren't the format's usual ones.
    follows: Mapping[Mismatch, bool] = {}  # Whether the boxes were drawn on the other picture, where known.
    keypoints: tuple[int, int] | None = None  # The kpt_shape of YOLO text that seems to be outlines.
    sizes_are_right: bool = False  # Nearly all stated sizes are those of the images.
    settled: bool | None = None  # For one image: whether it follows, whatever its boxes show.

    @property
    def normalised(self) -> bool:
        return self.units is Units.NORMALIZED

    @property
    def stored(self) -> list[Any]:
        return [str(self.form or ""), self.units, dict(self.follows), self.keypoints]

    @classmethod
    def recalled(cls, stored: object) -> "Reading | None":
        """None for something damaged."""
        with contextlib.suppress(msgspec.ValidationError, ValueError):
            words, units, follows, keypoints = msgspec.convert(stored, _Stored)
            form = next((each for each in BoxForm if str(each) == words), None)
            return cls(form or (Columns.of(words) if words else None), units, follows, keypoints)
        return None


class Stated(NamedTuple):
    """An image's boxes as its format gives them."""

    boxes: Boxes
    size: Size | None  # As the label file has it.
    header: Header
    forms: tuple[BoxForm, ...] = ()  # Its annotations', for the boxes that have no outline of their own.
    is_prescribed: bool = False

    @classmethod
    def of(cls, annotations: Iterable[Annotation | None], size: Size | None, header: Header) -> "Stated":
        boxed = [each for each in annotations if each and each.box]
        boxes = Boxes.of([each.box for each in boxed if each.box])
        prescribed = next((each.prescribed for each in boxed if each.prescribed), ())
        forms = prescribed or next((each.forms for each in boxed if each.forms), ())
        return cls(boxes, size, header, forms, bool(prescribed))

    def bounds(self, form: Order | None) -> Floats:
        """In the file's units. Sizes may be negative."""
        bounds = self.boxes.bounds
        if not self.forms or (self.is_prescribed and form in (None, self.forms[0])):
            return bounds
        has_border = self.boxes.outlines is not None and np.array([[bool(box.border)] for box in self.boxes])
        return np.where(has_border, bounds, _in_form(bounds, self.forms, self.is_prescribed, form))

    def corners(self, form: Order | None) -> Floats:
        return geometry.to_corners(self.bounds(form))

    @property
    def are_small(self) -> Mask:
        """Which boxes could be normalised."""
        return np.asarray(self.boxes.bounds.max(axis=1) <= LARGEST_NORMALIZED)

    @property
    def is_normalised(self) -> bool:
        return bool(self.boxes.bounds.max(initial=0) <= LARGEST_NORMALIZED) and self.has_shares

    @property
    def has_shares(self) -> bool:
        """Clipping leaves specks in the very corner, and some tools write 0 0 1 1 for no box."""
        small = self.boxes.bounds[self.are_small]
        numbers = small if self.forms and not self.is_prescribed else geometry.to_corners(small)
        return bool((numbers.round(9) % 1).any() and (numbers[:, :2] > 1e-9).any())

    @property
    def other_picture(self) -> OtherPicture | None:
        """The one that its boxes may have been drawn on, in place of the upright image."""
        header, size = self.header, self.size
        if size and min(size) == 1:  # A placeholder.
            size = None
        elif size and max(abs(size[0] - header.size[0]), abs(size[1] - header.size[1])) <= 1:
            size = header.size  # Some tools state the last pixel's index.
        if header.orientation == 1 and size in (None, header.size):
            return None
        turn = Placement(size or header.stored_size, header.size, header.orientation)
        if size is None or size == header.size == header.stored_size:
            return OtherPicture(Mismatch.UNTOLD, turn)
        is_upright, is_stored = (_is_resized(size, each) for each in (header.size, header.stored_size))
        if size == header.stored_size or (is_stored and not is_upright):
            return OtherPicture(Mismatch.TURNED, turn)
        if size == header.size or (not is_upright and _is_resized((size[1], size[0]), header.size)):
            return None  # Swapped sides are a slip, or else the image was turned, but which way?
        mismatch = Mismatch.SCALED if is_upright else Mismatch.STRETCHED
        return OtherPicture(mismatch, Placement(size, header.size))

    def fits_only(self, other: OtherPicture, form: Order | None, share: float = FAR) -> bool | None:
        """True if the boxes fit that picture and not the image, False for the reverse."""
        corners = self.corners(form)
        there = not far_outside(corners, other.placement.source, share).any()
        here = not far_outside(corners, self.header.size, share).any()
        return None if there == here else there

    def follows(self, other: OtherPicture, reading: Reading) -> bool:
        """Whether the boxes were drawn on that picture."""
        if reading.settled is not None:
            return reading.settled
        usual = reading.follows.get(other.mismatch)
        # A box over the edge doesn't overrule the dataset's other images, but one beyond it does.
        own = self.fits_only(other, reading.form, FAR if usual is None else WHOLLY)
        if own is not None:
            return own
        if usual is not None:
            return usual
        if other.mismatch is Mismatch.SCALED and reading.sizes_are_right:
            # labelImg now and then states another image's size. Boxes for a much larger one would jut out.
            return len(self.boxes) > 0 and bool(other.placement.scale.max() > MUCH_SMALLER)
        return other.mismatch.is_usually_followed


class ImageReading(NamedTuple):
    """From the units of one image's labels to its pixels."""

    pixels: Placement  # For numbers in pixels.
    shares: Placement | None = None  # For normalised ones, if the image may have any.
    is_forced: bool = False  # All its numbers are normalised, whatever they look like.
    writes_shares: bool = False
    mismatch: Mismatch | None = None  # Whether or not `pixels` follows it.

    @classmethod
    def of(cls, stated: Stated, reading: Reading, units: Units | None = None) -> "ImageReading":
        """`units` as the user has stated them. Stated pixels are those of the upright image as it is."""
        other, pixels = stated.other_picture, Placement(stated.header.size, stated.header.size)
        mismatch = other.mismatch if other else None
        if other and units is not Units.PIXELS and stated.follows(other, reading):
            pixels = other.placement
        if units is Units.PIXELS or not (units or reading.normalised or stated.is_normalised):
            return cls(pixels, mismatch=mismatch)
        writes_shares = bool(units or stated.are_small.any() or not len(stated.boxes))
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
        if not self.shares:
            return self.pixels.box(box)
        moved = self.placement(box.bounds).box(box)
        if box.outline and not box.border:
            return moved._replace(outline=self._of_part(np.array(box.outline.points)).box(box).outline)
        return moved

    def details(self, details: Details) -> Details:
        if not self.shares:
            return self.pixels.details(details)
        points = details.mask.points() if details.mask else None
        return self._of_part(points).details(details._replace(area=np.nan))  # Its units are anyone's guess.

    def _of_part(self, points: Floats | None) -> Placement:
        """A script that normalises the boxes may well leave their masks and keypoints in pixels."""
        if points is None or not self.shares:
            return self.pixels
        return (
            self.shares
            if points.max(initial=0) <= LARGEST_NORMALIZED * self.shares.source[0]
            else self.pixels
        )


def form_among(forms: Sequence[BoxForm], chosen: Order | None) -> Order:
    """A lone form is one that the file states."""
    return chosen if chosen and len(forms) > 1 else forms[0]


def in_form(annotation: Annotation, chosen: Order | None) -> Annotation:
    """With true bounds, in the file's units."""
    box, forms = annotation.box, annotation.forms or annotation.prescribed
    if not (box and forms) or (annotation.prescribed and chosen in (None, forms[0])):
        return annotation
    bounds = _in_form(box.bounds, forms, bool(annotation.prescribed), chosen)
    if bounds[2:].min() < 0:
        return annotation._replace(box=None, fault=NEGATIVE)
    return annotation._replace(box=box._replace(bounds=bounds))


def _in_form(bounds: Floats, forms: Sequence[BoxForm], is_prescribed: bool, chosen: Order | None) -> Floats:
    """For one box or a table of them."""
    numbers = forms[0].numbers(list(bounds.T)) if is_prescribed else list(bounds.T)
    return np.array(form_among(forms, chosen).frame(numbers)[:4]).T


def _is_resized(stated: Size, real: Size) -> bool:
    return abs(stated[0] * real[1] - stated[1] * real[0]) <= max(*stated, *real)  # To a pixel's rounding.

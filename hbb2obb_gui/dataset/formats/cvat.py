"""CVAT's XML, for images and for video. A box is turned about its centre, clockwise, in degrees."""

import math
from collections.abc import Iterator

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.formats.annotation import TRACK, Annotation, annotation_of, frame_between, polygon
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Notes, class_key
from hbb2obb_gui.dataset.formats.groups import GROUP, Keypoint, Shape, whole_objects
from hbb2obb_gui.dataset.formats.numbers import number, stated_size
from hbb2obb_gui.dataset.formats.xml_text import Element, decode_xml, elements, parse_xml, text_at, text_of
from hbb2obb_gui.dataset.labels.tracks import track_id
from hbb2obb_gui.dataset.text import MEGABYTE, one_line

_Shape = tuple[
    Element, Element, str
]  # The element with its label and group, its own, and words for its place.


class Cvat(Format):
    key = "cvat"
    title = "CVAT"
    suffixes = (".xml",)
    many_images = True
    max_bytes = 256 * MEGABYTE
    sign = rb"(?s)<annotations[\s>].*<(image|track|meta)[\s>]"

    def read(self, content: bytes, given: Input) -> Contents:
        root = parse_xml(decode_xml(content, given.file, given.codec)[0], given.file)
        if root.tag != "annotations":
            raise InputError(
                f"{given.file} is not CVAT's XML: it starts with <{root.tag}>, not <annotations>."
            )
        work = _first(root, "meta/project", "meta/task", "meta/job", "meta")
        labels = (each for each in _first(work, "labels").findall("label") if not text_at(each, "parent"))
        names = filter(None, (class_key(text_at(each, "name")) for each in labels))
        entries = [*_images(root, work, given), *_frames(root, work, given)]
        return Contents(entries, {name: name for name in names})


def _first(parent: Element, *paths: str) -> Element:
    """The first of these that is there, else the parent itself."""
    return next((found for path in paths for found in parent.iterfind(path)), parent)


def _images(root: Element, work: Element, given: Input) -> Iterator[ImageEntry]:
    for index, image in enumerate(tracked(root.findall("image"), f"Reading {given.file}", given.progress), 1):
        name, size = image.get("name"), stated_size(image.get("width"), image.get("height"))
        if not name:
            given.notes.add("Images without a name, left out", f"{given.file}, image {index}")
            continue
        shapes = [
            (shape, shape, f"{given.file}, {one_line(name)}, shape {count}")
            for count, shape in enumerate(elements(image), 1)
        ]
        entry = ImageEntry(name, size, split=image.get("subset") or text_at(work, "subset"))
        yield _with_shapes(entry, shapes, given.notes)


def _frames(root: Element, work: Element, given: Input) -> Iterator[ImageEntry]:
    sides = _first(work, "original_size", "../original_size")
    size = stated_size(text_at(sides, "width"), text_at(sides, "height"))
    frames: dict[str, tuple[ImageEntry, list[_Shape]]] = {}
    for track in tracked(root.findall("track"), f"Reading {given.file}", given.progress):
        place, split = (
            f"{given.file}, track {track.get('id')}",
            track.get("subset") or text_at(work, "subset"),
        )
        skeletons = {each.get("frame"): each for each in track.iterfind("skeleton")}
        for inner in track.findall("track"):  # Some releases give each keypoint a track of its own.
            for point in inner.findall("points"):
                point.set("label", inner.get("label", ""))
                skeletons.get(point.get("frame"), inner).append(point)
        for shape in track.iterfind("*[@frame]"):
            name = f"frame_{shape.get('frame', ''):0>6}"
            entry = ImageEntry(name, size, split=split, frame=max(track_id(number(shape.get("frame"))), 0))
            _, shapes = frames.setdefault(name, (entry, []))
            if shape.get("outside") != "1":
                shapes.append((track, shape, f"{place}, {name}"))
    return (_with_shapes(entry, shapes, given.notes) for entry, shapes in frames.values())


def _with_shapes(entry: ImageEntry, shapes: list[_Shape], notes: Notes) -> ImageEntry:
    found = []
    boxed = {_group(owner) for owner, shape, _ in shapes if _geometry(shape) is not None} - {""}
    for owner, shape, place in shapes:
        name, group, geometry, points = owner.get("label"), _group(owner), _geometry(shape), _keypoints(shape)
        if seen := [each[1:3] for each in points if each.visibility]:
            if group in boxed:
                named = [each._replace(name=each.name or name or "") for each in points]
                found.append(Shape(Annotation(name or "", None, place=place), group, keypoints=tuple(named)))
                continue
            if shape.tag == "skeleton":  # CVAT's own exports give it this box too.
                geometry = Frame._make([*Outline.of(seen, oriented=False).bounds.tolist(), 0])
        if shape.tag == "tag":
            notes.add("Tags of whole images, left out", place)
        elif geometry is not None:
            fields = {each.get("name", ""): text_of(each) for each in shape.iterfind("attribute")}
            fields["occluded"] = shape.get("occluded", "")
            fields |= {TRACK: owner.get("id", "")} if owner.tag == "track" else {}
            annotation = annotation_of(name, geometry, fields).straightened()._replace(place=place)
            found.append(Shape(annotation, group, shape.tag in ("polygon", "mask"), tuple(points)))
            is_boxed = shape.tag in ("mask", "ellipse")
            notes.add(f"Shapes of the kind “{shape.tag}”, written as boxes", place, is_boxed)
        elif shape.tag != "skeleton" or not points:  # Otherwise all of it is outside the image.
            notes.add(f"Shapes of the kind “{shape.tag}”, left out", place)
            entry = entry._replace(labelled=False)
    return entry._replace(annotations=whole_objects(found))


def _group(owner: Element) -> str:
    return owner.get(GROUP, "").strip().lstrip("0")  # 0 is none.


def _keypoints(shape: Element) -> list[Keypoint]:
    points = []
    for each in shape.iter("points"):
        for pair in each.get("points", "").split(";"):
            x, y = map(number, pair.partition(",")[::2])
            is_placed = each.get("outside") != "1" and math.isfinite(x + y)
            seen = 0.0 if not is_placed else 1.0 if each.get("occluded") == "1" else 2.0
            points.append(Keypoint(each.get("label", ""), x, y, seen))
    return points


def _geometry(shape: Element) -> Frame | Outline | None:
    def values(*keys: str) -> list[float]:
        return [number(shape.get(key)) for key in keys]

    degrees = number(shape.get("rotation", "0"))
    if shape.tag == "box":
        return frame_between(values("xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, rx, ry = values("cx", "cy", "rx", "ry")
        return frame_between((x - rx, y - ry, x + rx, y + ry), degrees)
    if shape.tag == "mask":
        x, y, width, height = values("left", "top", "width", "height")
        return frame_between((x, y, x + width, y + height))
    if shape.tag == "polygon":
        return polygon(list(map(number, shape.get("points", "").replace(";", ",").split(","))))
    return None

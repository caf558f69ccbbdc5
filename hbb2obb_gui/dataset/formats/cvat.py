"""CVAT's XML, for images and for video. A box is turned about its centre, clockwise, in degrees."""

from collections.abc import Iterator

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.formats.annotation import annotation_of, frame_between, polygon
from hbb2obb_gui.dataset.formats.base import Contents, Format, ImageEntry, Input
from hbb2obb_gui.dataset.formats.collection import Notes, class_key
from hbb2obb_gui.dataset.formats.numbers import number, stated_size
from hbb2obb_gui.dataset.formats.xml_text import Element, decode_xml, elements, parse_xml, text_at, text_of
from hbb2obb_gui.dataset.text import MEGABYTE, one_line

_Shape = tuple[str | None, Element, str]  # Its class name, its element, and words for its place.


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
            (shape.get("label"), shape, f"{given.file}, {one_line(name)}, shape {count}")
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
        given.notes.add("Tracks, written as separate boxes", place)
        for shape in track.iterfind("*[@frame]"):
            name = f"frame_{shape.get('frame', ''):0>6}"
            _, shapes = frames.setdefault(name, (ImageEntry(name, size, split=split), []))
            if shape.get("outside") != "1":
                shapes.append((track.get("label"), shape, f"{place}, {name}"))
    return (_with_shapes(entry, shapes, given.notes) for entry, shapes in frames.values())


def _with_shapes(entry: ImageEntry, shapes: list[_Shape], notes: Notes) -> ImageEntry:
    annotations = []
    for name, shape, place in shapes:
        if shape.tag == "tag":
            notes.add("Tags of whole images, left out", place)
        elif (geometry := _geometry(shape)) is None:
            notes.add(f"Shapes of the kind “{shape.tag}”, left out", place)
            entry = entry._replace(labelled=False)
        else:
            fields = {each.get("name", ""): text_of(each) for each in shape.iterfind("attribute")}
            fields["occluded"] = shape.get("occluded", "")
            annotations.append(annotation_of(name, geometry, fields).straightened()._replace(place=place))
            is_boxed = shape.tag in ("mask", "ellipse")
            notes.add(f"Shapes of the kind “{shape.tag}”, written as boxes", place, is_boxed)
    return entry._replace(annotations=annotations)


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

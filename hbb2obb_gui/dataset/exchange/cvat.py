"""CVAT's XML, for images and for video. A box is turned about its centre, clockwise, in degrees."""

from hbb2obb_gui.core.boxes import Frame, Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import tracked
from hbb2obb_gui.dataset.exchange.collection import Notes
from hbb2obb_gui.dataset.exchange.file_names import first_split, printable
from hbb2obb_gui.dataset.exchange.records import (
    Contents,
    Input,
    Record,
    class_key,
    polygon,
    turned_item,
)
from hbb2obb_gui.dataset.labels.named import frame_between, number, path_parts, stated_size
from hbb2obb_gui.dataset.labels.xml_text import COMMENT, Node, decode_xml, parse_xml
from hbb2obb_gui.dataset.text import MEGABYTE

_MAX_BYTES = 256 * MEGABYTE


def read_cvat(given: Input) -> Contents:
    shown, notes = given.shown, given.notes
    text, encoding, _ = decode_xml(given.content("a CVAT file", _MAX_BYTES), given.source)
    given.note_guess(encoding)
    root = parse_xml(text, shown)
    if root.tag != "annotations":
        raise InputError(f"{shown} is not CVAT's XML: it starts with <{root.tag}>, not <annotations>.")
    meta = root.find("meta") or root
    work = next(filter(None, map(meta.find, ("project", "task", "job"))), meta)

    def record_of(name: str, holder: Node, width: object, height: object) -> Record:
        parts, subset = path_parts(name), holder.attributes.get("subset") or work.value("subset") or ""
        split = first_split([subset, *parts[:-1], given.file.parent.name])
        return Record(given.file, printable(name), [parts], split, stated_size(width, height))

    records = []
    for index, image in enumerate(tracked(root.all("image"), f"Reading {shown}", given.progress), 1):
        name, width, height = map(image.attributes.get, ("name", "width", "height"))
        if not name:
            notes.add("Images without a name, left out", f"{shown}, image {index}")
            continue
        records.append(record := record_of(name, image, width, height))
        for count, shape in enumerate((each for each in image.children if each.tag != COMMENT), 1):
            _add(record, shape, shape, f"{shown}, {record.origin}, shape {count}", notes)
    size = [
        (work.find("original_size") or meta.find("original_size") or meta).value(side)
        for side in ("width", "height")
    ]
    frames: dict[str, Record] = {}
    for track in tracked(root.all("track"), f"Reading {shown}", given.progress):
        place = f"{shown}, track {track.attributes.get('id')}"
        notes.add("Tracks, written as separate boxes", place)
        for shape in (each for each in track.children if "frame" in each.attributes):
            name = f"frame_{shape.attributes['frame']:0>6}"
            if name not in frames:
                frames[name] = record_of(name, track, *size)
            if shape.attributes.get("outside") != "1":
                _add(frames[name], track, shape, f"{place}, {name}", notes)
    labels = (work.find("labels") or work).all("label")
    names = filter(None, (class_key(each.value("name") or "") for each in labels if not each.value("parent")))
    return [*records, *frames.values()], {name: name for name in names}


def _add(record: Record, labelled: Node, shape: Node, place: str, notes: Notes) -> None:
    if shape.tag == "tag":
        notes.add("Tags of whole images, left out", place)
    elif (form := _form(shape)) is None:
        record.lose_box(f"Shapes of the kind “{shape.tag}”, left out", place, notes)
    else:
        fields = {each.attributes.get("name", ""): each.text.strip() for each in shape.all("attribute")}
        fields["occluded"] = shape.attributes.get("occluded", "")
        record.add(turned_item(labelled.attributes.get("label"), form, fields), place, notes)
        notes.add(
            f"Shapes of the kind “{shape.tag}”, written as boxes", place, shape.tag in ("mask", "ellipse")
        )


def _form(shape: Node) -> Frame | Outline | None:
    def values(*keys: str) -> list[float]:
        return [number(shape.attributes.get(key)) for key in keys]

    degrees = number(shape.attributes.get("rotation", 0))
    if shape.tag == "box":
        return frame_between(values("xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, rx, ry = values("cx", "cy", "rx", "ry")
        return frame_between((x - rx, y - ry, x + rx, y + ry), degrees)
    if shape.tag == "mask":
        x, y, width, height = values("left", "top", "width", "height")
        return frame_between((x, y, x + width, y + height))
    if shape.tag == "polygon":
        return polygon(list(map(number, shape.attributes.get("points", "").replace(";", ",").split(","))))
    return None

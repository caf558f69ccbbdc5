"""Pascal VOC XML, in and out.

A box's numbers are its edges, counted from 0, so its width is `xmax - xmin`. With `inclusive` they are
its first and last pixels, counted from 1, so `xmin` and `ymin` are one higher for the same box.
"""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

import numpy as np

from hbb2obb_gui.dataset.exchange.collection import SPLIT_NAMES, Collection, LabelledImage, Notes, tracked
from hbb2obb_gui.dataset.exchange.file_names import first_split, printable, with_unique_names
from hbb2obb_gui.dataset.exchange.records import (
    OWN_ID,
    Record,
    class_key,
    needing_ids,
    number,
    path_parts,
    stated_size,
)
from hbb2obb_gui.dataset.exchange.staging import copy_image, write_new
from hbb2obb_gui.dataset.exchange.yolo import yaml_names
from hbb2obb_gui.dataset.folders import Folders, fold
from hbb2obb_gui.dataset.labels.yolo import MAX_LABEL_BYTES
from hbb2obb_gui.dataset.names.plain import quoted
from hbb2obb_gui.dataset.text import decode, read_bytes
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.progress import Progress

NAMES_FILE = "classes.txt"
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_SAYS_NOTHING = {"", "0", "0.0", "false", "unspecified"}
_FLAGS = ("difficult", "truncated", "occluded")
# Loaders open an XML file for every name under Main, so unlabelled images are listed apart.
_LISTS = {True: "Main", False: "Unlabelled"}


def read_voc(
    file: Path, shown: str, notes: Notes, inclusive: bool = False, codec: str | None = None
) -> Record:
    """`shown` is the file's path within the source, and also hints at its image and split."""
    root = _load(file, shown, notes, codec)
    stated, own = path_parts(root.findtext("filename") or ""), PurePosixPath(shown)
    # The XML file's own name comes first, since <filename> goes stale when a pair is renamed.
    suffix = PurePosixPath(stated[-1]).suffix
    wanted = [[*own.parts[:-1], own.stem + (suffix or ".jpg")], stated]
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    record = Record(file, shown, wanted, first_split([*own.parts[:-1], file.parent.name]), size)
    if (root.findtext("segmented") or "").strip() == "1":
        notes.add("Images with masks (segmented), which are left out", shown)
    for index, element in enumerate(root.findall("object"), 1):
        place, name = (
            f"{shown}, object {index}",
            class_key(element.findtext("name") or "", element.findtext(OWN_ID)),
        )
        boxes = element.findall("bndbox")
        if not name or not boxes:
            rotated = name and element.find("robndbox") is not None
            what = "Rotated boxes (robndbox)" if rotated else "Objects without a name or a bndbox"
            record.lose_box(f"{what}, left out", place, notes)
            continue
        for box in boxes:
            x1, y1, x2, y2 = (number(box.findtext(edge)) for edge in _EDGES)
            record.add_box(name, (x1 - inclusive, y1 - inclusive, x2, y2), place, notes)
        for child in element:
            if child.tag not in ("name", "bndbox", OWN_ID) and _says_something(child):
                flag = f"Boxes marked {child.tag}, kept without the mark"
                notes.add(flag if child.tag in _FLAGS else f"Values of <{child.tag}>, left out", place)
    return record


def _says_something(element: Element) -> bool:
    return any(text.strip().lower() not in _SAYS_NOTHING for text in element.itertext())


def _load(file: Path, shown: str, notes: Notes, codec: str | None) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    content = read_bytes(file, MAX_LABEL_BYTES, "a VOC file") or b""
    try:
        try:
            root = ElementTree.fromstring(content)
        except DefusedXmlException:
            raise
        # The parser lacks the multi-byte code pages, and editors change an encoding but not its declaration.
        except (ParseError, ValueError):
            declared = re.match(rb"<\?xml[^>]*encoding=.((?!utf)[\w-]+)", content, re.IGNORECASE)
            codec = codec or (declared[1].decode().lower().replace("gb2312", "gb18030") if declared else None)
            text, encoding = decode(content, shown, codec)
            notes.add(
                f"Files that aren't UTF-8, read as {encoding.codec}; if names look wrong, pass --encoding",
                shown,
                not (codec or encoding.is_unicode),
            )
            root = ElementTree.fromstring(text.lstrip(" \t"))
    except DefusedXmlException:
        raise InputError(
            f"{shown} declares an XML entity. Entities can read other files or fill the memory, so they "
            "are refused. Remove its <!DOCTYPE …> and write the text out."
        ) from None
    except ParseError as error:
        raise InputError(f"{shown}: this is not valid XML ({error}). Mend it, or move it away.") from None
    except InputError:
        raise
    except (ValueError, LookupError) as error:
        raise InputError(f"{shown}: its encoding can't be read ({error}). Save it as UTF-8.") from None
    if root.tag != "annotation":
        raise InputError(f"{shown} is not Pascal VOC: it starts with <{root.tag}>, not <annotation>.")
    return root


def listed_splits(home: Path, folders: Folders) -> dict[str, str]:
    """By folded image stem, from the lists in `home/ImageSets`."""
    splits: dict[str, str] = {}
    for kind in _LISTS.values():
        for name, split in (
            *zip(SPLIT_NAMES, SPLIT_NAMES, strict=True),
            ("valid", "val"),
            ("trainval", "train"),
        ):
            path = folders.descend(home, ("ImageSets", kind)) / f"{name}.txt"
            text = decode(read_bytes(path, MAX_LABEL_BYTES, "a list of images") or b"", str(path))[0]
            for line in filter(None, map(str.strip, text.splitlines())):
                splits.setdefault(fold(path_parts(line)[-1]), split)
    return splits


def write_voc(collection: Collection, folder: Path, progress: Progress, *, inclusive: bool = False) -> None:
    notes, with_ids = collection.notes, needing_ids(collection.names)
    flat = []
    for item in collection.items:
        name = PurePosixPath("_".join(item.name.parts))
        if name != item.name:
            notes.add("Images named after their subfolder, since VOC has none", f"{item.origin} → {name}")
        flat.append(replace(item, name=name))
    lists: dict[Path, list[str]] = {}
    (folder / "Annotations").mkdir()
    for item in tracked(with_unique_names(flat, notes, scope=lambda item: ""), "Writing", progress):
        copy_image(item, folder / "JPEGImages" / item.name)
        if item.labelled:
            xml = _annotation(item, collection.names, with_ids, inclusive, notes)
            write_new(folder / "Annotations" / item.name.with_suffix(".xml"), xml)
        else:
            notes.add("Unlabelled images, which get no XML file", item.origin)
        listing = folder / "ImageSets" / _LISTS[item.labelled] / f"{item.split or 'default'}.txt"
        lists.setdefault(listing, []).append(item.name.stem)
    lists[folder / NAMES_FILE] = [quoted(printable(name)) for name in collection.names]
    lists[folder / "classes.yaml"] = yaml_names(collection.names) or [
        "{}"
    ]  # hbb2obb takes its ids from this one.
    for path, lines in lists.items():
        write_new(path, "".join(f"{line}\n" for line in lines))


def _annotation(
    item: LabelledImage, names: list[str], with_ids: set[int], inclusive: bool, notes: Notes
) -> str:
    edges = np.floor(item.corners.round(3) + 0.5)
    thin = edges[:, 2:] <= edges[:, :2]
    notes.add("Boxes under a pixel wide or high, widened to one", item.origin, int(thin.any(axis=1).sum()))
    middle = np.floor((item.corners[:, :2] + item.corners[:, 2:]) / 2)
    edges = np.where(np.tile(thin, 2), np.hstack([middle, middle + 1]), edges)
    edges[:, :2] += inclusive

    root = Element("annotation")
    _fill(root, folder="JPEGImages", filename=item.name)
    _fill(SubElement(root, "size"), width=item.size[0], height=item.size[1], depth=3)
    _fill(root, segmented=0)
    for class_id, box in zip(item.classes.tolist(), edges.astype(int).tolist(), strict=True):
        element = SubElement(root, "object")
        _fill(element, name=printable(names[class_id]), pose="Unspecified", truncated=0, difficult=0)
        if class_id in with_ids:
            _fill(element, **{OWN_ID: class_id})
        _fill(SubElement(element, "bndbox"), **dict(zip(_EDGES, box, strict=True)))
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _fill(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)

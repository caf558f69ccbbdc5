"""Recognising, importing and exporting Pascal VOC.

With `voc_inclusive`, a box's numbers are its first and last pixels, counted from 1, so `xmin` and `ymin` are
one higher for the same box.
"""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from hbb2obb_gui.core.boxes import NO_TRACK, Box, Form
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.dataset.formats.base import (
    ANNOTATION_FOLDERS,
    LABEL_FOLDERS,
    Contents,
    ImageEntry,
    Input,
    WriteOptions,
)
from hbb2obb_gui.dataset.formats.collection import (
    LOST_MASK,
    LOST_OUTLINE,
    Collection,
    LabelledImage,
    Notes,
    copy_image,
    with_unique_names,
    write_new,
)
from hbb2obb_gui.dataset.formats.named import NamedFormat
from hbb2obb_gui.dataset.formats.voc.labels import WRITTEN_MARKS, VocLabels, add_object, add_root, indented
from hbb2obb_gui.dataset.formats.xml_text import add_children, parse_piece, piece_text
from hbb2obb_gui.dataset.names.choice import yaml_lines
from hbb2obb_gui.dataset.names.plain import quoted
from hbb2obb_gui.dataset.text import one_line

_FIRST_PIXEL = np.array([-0.5, -0.5, 1, 1])


class Voc(NamedFormat):
    key = "voc"
    title = "Pascal VOC"
    export_title = "Pascal VOC XML"
    suffixes = (".xml",)
    folders = (*ANNOTATION_FOLDERS, *LABEL_FOLDERS)
    file_noun = "an XML file"
    field_quotes = "<{}>"
    is_default_for_suffix = True
    labels = VocLabels
    keeps_tracks = True
    own_options = ("voc_inclusive",)
    # The plural is CVAT's.
    sign = rb"(?s)^(?!.*<annotations>).*?(<annotation[\s>/]|<!DOCTYPE\s+annotation\b)"
    name_pattern = (
        rb"(?s)<(?:owner|part|attributes)>.*?</(?:owner|part|attributes)>|<name[^>]*>(<!.*?]]|[^<]*)"
    )

    def read(self, content: bytes, given: Input) -> Contents:
        labels, annotations = VocLabels(content, given.context), []
        given.notes.add("Images with masks (segmented), which are left out", given.file, labels.is_segmented)
        for count, annotation in labels.every_box():
            box = annotation.box
            if given.voc_inclusive and box and not box.outline:
                box = box._replace(bounds=box.bounds + _FIRST_PIXEL)
            annotations.append(annotation._replace(box=box, place=f"{given.file}, object {count}"))
        return Contents([ImageEntry(labels.image_name, labels.stated_size, annotations=annotations)])

    def write(self, collection: Collection, folder: Path, options: WriteOptions, progress: Progress) -> None:
        notes, with_ids = collection.notes, collection.ambiguous_classes()
        has_angles = any(item.boxes.oriented.any() for item in collection.items)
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
                text = _file_text(item, collection, with_ids, options.voc_inclusive, has_angles)
                write_new(folder / "Annotations" / item.name.with_suffix(".xml"), text)
            else:
                notes.add("Unlabelled images, which get no XML file", item.origin)
            # Loaders open an XML file for every name under Main, so unlabelled images are listed apart.
            listing = folder / "ImageSets" / ("Main" if item.labelled else "Unlabelled")
            lists.setdefault(listing / f"{item.split or 'default'}.txt", []).append(item.name.stem)
        names = list(map(one_line, collection.names))
        lists[folder / "classes.txt"] = list(map(quoted, names))
        lists[folder / "classes.yaml"] = yaml_lines(dict(enumerate(names)))  # hbb2obb reads its ids here.
        for path, lines in lists.items():
            write_new(path, "".join(f"{line}\n" for line in lines))


def _file_text(
    item: LabelledImage, collection: Collection, with_ids: set[int], inclusive: bool, has_angles: bool
) -> str:
    wrapper = parse_piece("")
    root = add_root(wrapper, str(item.name), item.size)
    add_children(root[-1], depth=3)
    add_children(root, segmented=0, folder="JPEGImages")
    root.insert(0, root[-1])
    for box, details in item.detailed_boxes():
        own_id = box.class_id if box.class_id in with_ids else None
        element = add_object(root, collection.names[box.class_id], box, details, own_id)
        if box.track > NO_TRACK:
            add_children(element, trackid=box.track)  # As ImageNet's videos have it.
        if inclusive:
            for edge in element.findall("bndbox/*")[:2]:
                edge.text = str(int(edge.text or 0) + 1)
        if has_angles:  # roLabelImg needs it on every object.
            add_children(element, type="robndbox" if box.form is Form.ORIENTED else "bndbox")
            element.insert(0, element[-1])
        collection.notes.lose_marks(details.marks, item.origin, kept=WRITTEN_MARKS)
        collection.notes.add(LOST_MASK, item.origin, bool(details.mask and details.mask.is_more_than(box)))
        if box.outline:
            _note_outline(box, item.origin, collection.notes)
    edges = np.floor(item.boxes.corners.round(3) + 0.5)
    thin = int((edges[:, 2:] <= edges[:, :2]).any(axis=1).sum())
    collection.notes.add("Boxes under a pixel wide or high, widened to one", item.origin, thin)
    indented(root, "  ", "\n")
    return piece_text(wrapper, "/>") + "\n"


def _note_outline(box: Box, place: str, notes: Notes) -> None:
    if box.outline and box.outline.oriented:
        apart = np.linalg.norm(np.array(box.outline.points)[:, None] - box.frame.outline.points, axis=2)
        notes.add("Oriented boxes that are no rectangles, made such", place, apart.min(axis=1).max() > 1)
    else:
        notes.add(LOST_OUTLINE[box.form], place)

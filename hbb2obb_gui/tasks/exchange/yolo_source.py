"""A YOLO dataset as the source of an import, which reads it as an export would."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, advice, remedy
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import split_named
from hbb2obb_gui.dataset.folders import is_folder, walk
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.registry import YOLO, annotation_suffixes, import_formats, imported_format
from hbb2obb_gui.dataset.formats.yolo.sample import LabelSample
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, ClassNames, choose_names, names_files_in
from hbb2obb_gui.dataset.text import MEGABYTE
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.options import ImportOptions
from hbb2obb_gui.tasks.training_data import training_dataset

_OPENED_FILES = 20  # Of one suffix in one folder: enough to tell what it holds.
_NEARLY_ALL, _COUNTED_BYTES = 0.9, 32 * MEGABYTE
_IMAGE_NAME = re.compile(rf"(?<![\w.-])[\w.-]+(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})".encode(), re.I)


def yolo_dataset(source: Path, options: ImportOptions, progress: Progress) -> Dataset | None:
    """None where another format is asked for or found."""
    if options.format in import_formats():
        return None
    request = Request(source, units=options.units, encoding=options.encoding, columns=options.columns)
    if source.suffix.lower() in YAML_SUFFIXES and not is_folder(source):
        return training_dataset(request, progress.notice, progress)
    label_folders, with_images = _folders_in(source, bool(options.format), progress)
    if not label_folders:
        if options.format:
            raise InputError(f"Found no {YOLO.title} labels in {source}. Name the dataset's folder.")
        return None
    labels = Path(os.path.commonpath(label_folders))
    above = _up_to(source, labels)
    if not any(map(names_files_in, above)):
        _check_one_dataset(labels, label_folders, source, options.encoding)
    if options.images:
        names = _names_in(above, source, options.encoding)
        request = replace(request, data=options.images, hbb_dir=labels, map_path=names.path)
    elif roots := [each for each in above if any(folder.is_relative_to(each) for folder in with_images)]:
        # A repository has other pictures too, so the root is the nearest folder that can be one.
        roots = [each for each in roots if not split_named(each.name)] or roots
        request = replace(request, data=next(filter(names_files_in, roots), roots[0]))
    else:
        cure = remedy("Name their folder with {}.", Option("images", command="import"))
        raise InputError(f"{source} holds {YOLO.title} labels, but no images.", cure)
    return training_dataset(request, progress.notice, progress)


def _up_to(top: Path, folder: Path) -> list[Path]:
    return [each for each in (folder, *folder.parents) if each.is_relative_to(top)]


def _names_in(folders: list[Path], source: Path, codec: str | None) -> ClassNames:
    return choose_names([], [file for each in folders for file in names_files_in(each)], source, codec)


def _check_one_dataset(top: Path, label_folders: list[Path], source: Path, codec: str | None) -> None:
    """Otherwise one id would stand for several classes."""
    every = (_names_in(_up_to(top, each), source, codec) for each in label_folders)
    files = {str(each.by_id): str(each.path) for each in every if each.path}
    if len(files) > 1:
        raise InputError(
            f"{source} holds datasets with different classes: {listed(list(files.values()), 3)}. "
            "Import the folder of each by itself."
        )


def _images_named_in(folder: Path, names: list[str], format: Format) -> float:
    """A quick count, without parsing. Infinite where it can't be told."""
    files = [folder / name for name in names[:_OPENED_FILES] if format.holds_labels(folder / name)]
    if len(names) > _OPENED_FILES or sum(file.stat().st_size for file in files) > _COUNTED_BYTES:
        return math.inf
    content = b"\n".join(format.read_bytes(file) or b"" for file in files)
    return len(set(_IMAGE_NAME.findall(content))) or math.inf


def _folders_in(top: Path, despite_others: bool, progress: Progress) -> tuple[list[Path], list[Path]]:
    """Those with YOLO labels, and those with images. Empty, if another format labels about as many images."""
    with_labels, with_images, yolo_files, other_files = list[Path](), list[Path](), 0, 0.0
    for folder, listing in walk(top) if is_folder(top) else ():
        progress("Looking for annotations")
        for names in map(listing.ending_in, annotation_suffixes()):
            files = [folder / name for name in names[:_OPENED_FILES]]
            if not despite_others and (format := next(filter(None, map(imported_format, files)), None)):
                other_files += _images_named_in(folder, names, format) if format.many_images else len(names)
            elif any(map(YOLO.holds_labels, files)):
                with_labels.append(folder)
                yolo_files += 0 if LabelSample.of(files).has_sixth_field else len(names)  # A detector's.
        if listing.images:
            with_images.append(folder)
    if not with_labels or other_files <= _NEARLY_ALL * yolo_files:
        return with_labels, with_images
    folders = listed([each.relative_to(top.parent).as_posix() for each in with_labels], 3)
    text = f"The {YOLO.title} labels in {folders} are not imported, since there is another format."
    progress.notice(advice(text, "To take them, set {}.", Option("format", YOLO.key, "import")))
    return [], []

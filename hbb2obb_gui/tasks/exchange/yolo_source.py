"""A YOLO dataset as the source of an import, which reads it as an export would."""

import itertools
import os
from dataclasses import replace
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.folders import is_folder, walk
from hbb2obb_gui.dataset.formats.registry import YOLO, annotation_suffixes, import_formats, imported_format
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, choose_names, names_files_in
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.options import ImportOptions
from hbb2obb_gui.tasks.training_data import training_dataset

_OPENED_FILES = 20  # Of one suffix in one folder: enough to tell what it holds.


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
    above = [each for each in (labels, *labels.parents) if each.is_relative_to(source)]
    if options.images:
        names = choose_names(
            [], [file for each in above for file in names_files_in(each)], source, options.encoding
        )
        request = replace(request, data=options.images, hbb_dir=labels, map_path=names.path)
    elif roots := [each for each in above if any(folder.is_relative_to(each) for folder in with_images)]:
        # A repository has other pictures too, so the root is the nearest folder that can be one.
        request = replace(request, data=next(filter(names_files_in, roots), roots[0]))
    else:
        cure = remedy("Name their folder with {}.", Option("images", command="import"))
        raise InputError(f"{source} holds {YOLO.title} labels, but no images.", cure)
    return training_dataset(request, progress.notice, progress)


def _folders_in(top: Path, despite_others: bool, progress: Progress) -> tuple[list[Path], list[Path]]:
    """Those with YOLO labels, and those with images."""
    with_labels, with_images = list[Path](), list[Path]()
    for folder, listing in walk(top) if is_folder(top) else ():
        progress("Looking for annotations")
        names = (itertools.islice(listing.ending_in(each), _OPENED_FILES) for each in annotation_suffixes())
        files = [folder / name for name in itertools.chain(*names)]
        if not despite_others and any(map(imported_format, files)):
            return [], []
        with_labels += [folder] * any(map(YOLO.holds_labels, files))
        with_images += [folder] * bool(listing.images)
    return with_labels, with_images

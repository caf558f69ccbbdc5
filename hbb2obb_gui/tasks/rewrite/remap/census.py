"""Every label file of the dataset, with the classes in it."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import SILENT, Progress, tracked
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.formats.yolo.grammar import RowKind, read_line
from hbb2obb_gui.review import batch
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.tasks.rewrite.names_files import names_file_and_copies
from hbb2obb_gui.tasks.rewrite.other_labels import CountedFile, SharingLabels, find_other_labels
from hbb2obb_gui.tasks.rewrite.remap.detectors import SourceClasses, source_classes


@dataclass
class Census:
    source: SourceClasses | None
    files: list[CountedFile] = field(default_factory=list)
    counts: Counter[int] = field(default_factory=Counter)  # Lines by class: boxes and outlines alike.
    first_seen: dict[int, str] = field(default_factory=dict)  # By class: a file and a line.
    folders: list[Path] = field(default_factory=list)
    others: SharingLabels = field(default_factory=SharingLabels)
    warnings: list[str] = field(default_factory=list)


def take_census(review: Review, progress: Progress = SILENT) -> Census:
    """Count the label files on the disk, in every split. Changes nothing, and any thread may call it."""
    dataset, census = review.dataset, Census(source_classes(review))
    paths: dict[str, Path] = {}
    for path in dataset.iter_label_files():
        progress("Listing", len(paths), 0)
        paths.setdefault(os.path.realpath(path), path)  # Two links to one file must renumber it once.
    classless, is_named = [], dataset.format.names_classes
    for path in tracked(list(paths.values()), "Reading", progress):
        file = dataset.relative(path)
        try:
            content = batch.read_file(dataset, file) or b""
            classes = dataset.files.classes_in(file, content)
        except InputError as error:
            cause = error.message.after("Nothing was changed, as a label file can't be renumbered: ")
            raise InputError(cause) from error
        counts = Counter(class_id for class_id in classes if class_id is not None)
        for class_id in counts.keys() - census.first_seen.keys():
            census.first_seen[class_id] = file if is_named else f"{file}, line {classes.index(class_id) + 1}"
        census.counts.update(counts)
        # A file of many images may list classes that have no boxes too.
        census.files.append(
            CountedFile(file, content, tuple(dataset.names.by_id if dataset.format.many_images else counts))
        )
        if None in classes and not is_named:
            lines = enumerate(zip(dataset.parse_file(file, content).lines, classes, strict=True), start=1)
            classless += [
                f"{file}, line {n}"
                for n, (line, key) in lines
                if key is None and read_line(line).kind is RowKind.FAULT
            ]
    census.folders = list(dict.fromkeys(path.parent for path in paths.values()))
    if dataset.classes.as_ids:
        census.warnings.append("Other lists of the classes, such as a README's, keep the old ids. Mend them.")
    elif is_named:
        census.warnings.append(
            f"{dataset.format.title} files name their classes, so only merged and dropped classes change "
            "them. The new ids go into the names file."
        )
    if classless:
        census.warnings.append(f"These lines are no boxes, and stay as they are: {listed(classless, 3)}.")
    census.others = find_other_labels(review, names_file_and_copies(dataset, census.folders), progress)
    if unnamed := listed(list(map(dataset.relative, census.others.unnamed)), 10):
        census.warnings.append(
            f"These folders hold boxes that take no names from here, and keep their ids: {unnamed}."
        )
    return census

"""Every file under a folder that could hold labels, in any form, and which images it is for."""

import itertools
import os
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.sampling import spread
from hbb2obb_gui.dataset.discovery.roots import split_of_folder
from hbb2obb_gui.dataset.discovery.splits import split_of_file
from hbb2obb_gui.dataset.folders import Folders, Listing, is_folder, is_text, leads_above, some_entries, stem
from hbb2obb_gui.dataset.formats.base import Format
from hbb2obb_gui.dataset.formats.registry import YOLO, annotation_suffixes, imported_format
from hbb2obb_gui.dataset.formats.yolo.sample import LabelSample
from hbb2obb_gui.dataset.image_index import ImageIndex, StatedIn
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES
from hbb2obb_gui.dataset.text import head_and_tail

NEARBY_FOLDERS = 200  # As many as a launch may list.
_MOST_FOLDERS, _MOST_IMAGES = 5_000, 200_000
_SAMPLED_FILES, _OPENED_FILES, _SAMPLED_WORDS = 10, 100, 1_000
_ROW_SUFFIXES = (".txt", ".csv", ".tsv")
_TEXT_SUFFIXES = (*_ROW_SUFFIXES, ".json", ".jsonl", ".geojson", ".odgt", ".manifest", ".xml", ".idl", ".dat")
_RECORD_SUFFIXES = (".tfrecord", ".tfrecords", ".record")
_TABLE_SUFFIXES = (".parquet", ".arrow")  # Hugging Face's, or any other data.
_BINARY_SUFFIXES = (".xlsx", ".xls", ".ods", ".mat", ".pkl", ".npy", ".npz", ".h5", ".shp", ".gpkg", ".zip")

LABELS_NAME = re.compile(
    "label|(?<!c)annot|ground.?truth|bounding|"
    "(?<![a-z])(b?box(es)?|anno?s?|gts?|xmls?|jsons?|txts?|yolo|voc|coco)(?![a-z])",
    re.IGNORECASE,
)
_DETECTORS_NAME = re.compile(
    "predict|infer|submission|detections|(^|/)(preds?|runs)([/._-]|$)", re.IGNORECASE
)
# Labelling tools use these too, as in BDD's det_train.json and Colabeler's outputs.
_OUTPUTS_NAME = re.compile("result|(^|/)(dets?|out|outputs?)([/._-]|$)", re.IGNORECASE)
_SCORE = re.compile(rb'(scores?|conf|confidence)"?\s*[:>=]\s*["\[]?\s*0?\.\d', re.IGNORECASE)
_BOX_WORDS = re.compile(  # As keys or headings, and not in a caption.
    rb'x_?min|\bx1\b|bbox|"left"|"x":[^{}]{0,80}"w(idth)?"|'
    rb"(?<![a-z] )(box|points\b|polygon|regions|region_shape|rect\b|rectangle|coordinates)",
    re.IGNORECASE,
)
_FOUR_NUMBERS = re.compile(rb"(?:(?<![\w./-])\d*\.?\d+(?![\w./-])\D{1,24}){4}")
_COORDINATE = re.compile(rb"(?<![\w./-])(\d*\.\d+|\d\d+)(?![\w./-])")  # A table of 0 and 1 gives classes.
_ROW_OF_NUMBERS = re.compile(rb"(?:-?[\d.]+[,;\s]+){4}")


class LabelSource(NamedTuple):
    """One file of many images, or a folder's files of one image each."""

    path: Path
    format: Format | None  # None for an unknown one.
    files: list[Path]  # Of a folder, some from all over it.
    file_count: int = 1  # For a folder, an estimate.
    is_certain: bool = True  # Otherwise its numbers may as well be a flight log's, or a camera's.
    is_detectors: bool = False

    @property
    def is_folder(self) -> bool:
        return self.path != self.files[0]

    @property
    def is_evident(self) -> bool:
        """Whether it surely holds someone's labels."""
        return self.is_certain and not self.is_detectors


class Survey:
    """`images` gives paths from `root`. They are only listed once a file needs matching."""

    def __init__(self, root: Path, folders: Folders, images: Callable[[], Iterable[str]]) -> None:
        self._root, self._folders, self._images = root, folders, images

    @classmethod
    def nearby(cls, top: Path, folders: Folders) -> "Survey":
        """For a folder that isn't known to be a dataset, and may be a home folder."""

        def images() -> Iterator[str]:
            for folder, listing in folders_under(top, folders, NEARBY_FOLDERS, labels_first=False):
                prefix = "".join(f"{part}/" for part in folder.parts[len(top.parts) :])
                yield from (prefix + name for name in listing.images)

        return cls(top, folders, images)

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self._root, itertools.islice(self._images(), _MOST_IMAGES))

    def sources(
        self, chosen: Callable[[Path, list[str]], list[str]] = lambda folder, names: names
    ) -> Iterator[LabelSource]:
        """`chosen` picks among a folder's files."""
        for folder, listing in folders_under(self._root, self._folders, _MOST_FOLDERS):
            yield from self.sources_in(folder, chosen(folder, listing.unlike_images))

    def known_sources(self) -> Iterator[LabelSource]:
        """Those in a known format, in as many folders as a launch may list."""
        for folder, listing in folders_under(self._root, self._folders, NEARBY_FOLDERS):
            yield from self.sources_in(folder, listing.unlike_images, only_known=True)

    def sources_in(
        self, folder: Path, names: Iterable[str], *, only_known: bool = False
    ) -> Iterator[LabelSource]:
        by_suffix, suffixes = (
            defaultdict[str, list[str]](list),
            {*_TEXT_SUFFIXES, *YAML_SUFFIXES, *annotation_suffixes()},
        )
        for name in names:
            by_suffix[name[name.rfind(".") :].lower()].append(name)
        for suffix, its_names in sorted(by_suffix.items()):
            if suffix in suffixes:
                yield from self._among(folder, its_names, only_known)
            elif not only_known:
                yield from filter(None, (self._binary(folder / name) for name in its_names[:_OPENED_FILES]))

    def is_called_labels(self, path: Path) -> bool:
        return bool(LABELS_NAME.search(self._shown(path).removesuffix(path.suffix)))

    def image_folders(self, source: LabelSource) -> set[str]:
        """Those that a sample of the source is for. Empty where that can't be told."""
        return set(map(posixpath.dirname, self.images_of(source)))

    def images_of(self, source: LabelSource, *, only_sure: bool = False) -> list[str]:
        """Some of them. `only_sure` leaves out the names that fit several."""
        if source.is_folder:
            named = [(f"{stem(path.name)}.txt", path) for path in source.files]
        elif source.format and (folder := source.format.image_folder(source.path)):
            names = [name for name in some_entries(folder) if name.lower().endswith(IMAGE_SUFFIXES)]
            named = [("/".join((*folder.parts[-2:], name)), source.path) for name in names[:_SAMPLED_FILES]]
        else:
            named = [(word, source.path) for word in _possible_names(source.path)]
        split = split_of_folder(source.path.name) if source.is_folder else split_of_file(source.path)
        matches = (self.index.best_matches(name, StatedIn(file, split)) for name, file in named)
        return [match.image for each in matches if len(each) == 1 or not only_sure for match in each]

    def has_boxes_for(self, source: LabelSource, image_stem: str) -> bool:
        """For a folder."""
        names = self._folders[source.path].called(image_stem, source.files[0].suffix.lower())
        samples = (head_and_tail(source.path / name) for name in names)
        return any(each and (is_text(names[0]) or _BOX_WORDS.search(each)) for each in samples)

    def _among(self, folder: Path, names: list[str], only_known: bool) -> Iterator[LabelSource]:
        """Of one suffix. Among many files, those with the rarest lengths of name are likeliest to differ."""
        lengths = defaultdict[int, list[str]](list)
        for name in names:
            lengths[len(name)].append(name)
        rare = itertools.chain(*sorted(lengths.values(), key=len))
        opened = {*itertools.islice(rare, _OPENED_FILES), *spread(names, _SAMPLED_FILES)}
        groups = defaultdict[Format | None, list[Path]](list)
        for path in (folder / name for name in sorted(opened)):
            format = imported_format(path) or (YOLO if YOLO.holds_labels(path) else None)
            if not format and (only_known or not self._has_coordinates(path)):
                continue
            # A few text rows may be anything, unless they are named like an image.
            needs_no_image = format and (len(names) > _SAMPLED_FILES or not is_text(path.name))
            if format and format.many_images:
                yield self._source(path, format, [path])
            elif needs_no_image or self.index.ending_like(f"{path.stem}.txt"):
                groups[format].append(path)
            elif not only_known and (source := self._unknown_file(path)):
                yield source
        for format, paths in groups.items():
            is_certain = bool(
                format or _BOX_WORDS.search(head_and_tail(paths[0])) or self.is_called_labels(folder)
            )
            yield self._source(folder, format, paths, len(names) * len(paths) // len(opened), is_certain)

    def _has_coordinates(self, path: Path) -> bool:
        sample = b" ".join(head_and_tail(path).split()) + b" "
        is_calibration = "calib" in self._shown(path).lower()
        return bool(not is_calibration and _FOUR_NUMBERS.search(sample) and _COORDINATE.search(sample))

    def _binary(self, path: Path) -> LabelSource | None:
        """It isn't opened, so only its name can tell."""
        suffix, is_so_called = path.suffix.lower(), self.is_called_labels(path)
        if suffix in _RECORD_SUFFIXES:
            return self._source(path, None, [path])
        if suffix in _TABLE_SUFFIXES:
            return self._source(path, None, [path], is_certain=is_so_called or bool(split_of_file(path)))
        if suffix in _BINARY_SUFFIXES and is_so_called and not is_folder(path.with_suffix("")):  # Unpacked.
            return self._source(path, None, [path], is_certain=False)
        return None

    def _unknown_file(self, path: Path) -> LabelSource | None:
        """It has numbers. It may hold labels if it names images too, or is rows of them, like a tracker's."""
        sample, source = head_and_tail(path), self._source(path, None, [path])
        has_boxes, is_so_called = bool(_BOX_WORDS.search(sample)), self.is_called_labels(path)
        if path.suffix.lower() in YAML_SUFFIXES or b"anchor" in sample:  # Settings speak of boxes too.
            return source if has_boxes and self.images_of(source) else None
        if _ROW_OF_NUMBERS.match(sample):
            return source._replace(is_certain=is_so_called)
        if (has_boxes and is_so_called) or self.images_of(source):
            return source._replace(is_certain=has_boxes or is_so_called)
        return None

    def _source(
        self, path: Path, format: Format | None, files: list[Path], count: int = 1, is_certain: bool = True
    ) -> LabelSource:
        has_scores = _SCORE.search(head_and_tail(files[0])) and not (format and format.many_images)
        if is_text(files[0].name):
            sample = LabelSample.of(files[:_SAMPLED_FILES])
            has_scores = sample.has_sixth_field and not sample.sixth_is_other and path not in files
        # Only rows of text are commonly written without their scores.
        is_output = files[0].suffix.lower() in _ROW_SUFFIXES and _OUTPUTS_NAME.search(self._shown(path))
        is_detectors = bool(has_scores or is_output or _DETECTORS_NAME.search(self._shown(path)))
        return LabelSource(path, format, files, count, is_certain, is_detectors)

    def _shown(self, path: Path) -> str:
        return "/".join(path.parts[len(self._root.parts) :])


def folders_under(
    top: Path, folders: Folders, most: int, *, labels_first: bool = True
) -> Iterator[tuple[Path, Listing]]:
    """The shallowest first. With `labels_first`, those that are called like labels come before all others."""
    pending, seen = deque([top]), set[str]()
    while pending and len(seen) < most:
        folder = pending.popleft()
        if (real := os.path.realpath(folder)) not in seen:
            seen.add(real)
            listing = folders.glance(folder)
            yield folder, listing
            for name in listing.folders[:most]:
                if not leads_above(folder / name, real):
                    is_urgent = labels_first and LABELS_NAME.search(name)
                    (pending.appendleft if is_urgent else pending.append)(folder / name)


def _possible_names(path: Path) -> list[str]:
    """Words near the file's ends that may be images' names. A short one may well be a number."""
    text = head_and_tail(path).decode(errors="replace").replace("\\/", "/")
    words = dict.fromkeys(re.findall(r"[^,;\t\r\n\"'<>]+", text) + text.split())
    named = [word.strip() for word in words if word.strip().lower().endswith(IMAGE_SUFFIXES)]
    others = [
        word.strip() for word in words if len(word.strip()) > 3 and not re.search(r"^\s*-?\d*\.\d", word)
    ]
    found = named or others
    return spread(found, _SAMPLED_WORDS)

"""Know a label folder by what it holds, where the identity of its files can't tell.

That is so after a move to another disk, in a copy of the dataset, and for stores from before the samples.
"""

import posixpath
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

import numpy as np

from hbb2obb_gui.core.boxes import Bounds, rounded, same_place
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.files import file_stamp
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.findings.kinds import finding_kinds
from hbb2obb_gui.review.batch import holds_names
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.journalled import journalled_edits
from hbb2obb_gui.review.label_sets import known_label_sets, label_set_of
from hbb2obb_gui.review.records import fits_of
from hbb2obb_gui.review.renames.moves import exists
from hbb2obb_gui.review.renames.samples import FILES_PER_FOLDER, SampledFile, label_file_of
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.contents import key_of
from hbb2obb_gui.store.records import Decision, of_type

_MOST_IMAGES, _MOST_FILES = 500, 20
_ABOUT_A_LABEL = {kind.key for kind in finding_kinds() if kind.settled_by_edit and not kind.is_exact}
_CLOCK_TICK = 0.01  # Seconds by which a file system's times may lag behind the clock.


def samples_from_history(dataset: Dataset, store: Store) -> Iterator[SampledFile]:
    """For each label folder, some of the files that were last written or edited."""
    files = [each.file for each in store.journal.unsaved()]
    files += [file for file, *_ in store.history.unfinished_batch()] + store.history.latest_files()
    known, by_set = known_label_sets(dataset, store), defaultdict(list)
    for file in dict.fromkeys(files):
        by_set[label_set_of(file, known)].append(file)
    for label_set, its_files in by_set.items():
        images = store.journal.of(label_set).images() + list(islice(dataset.iter_images(), _MOST_IMAGES))
        by_stem, counts = defaultdict(list), Counter[str]()
        for image in images:
            by_stem[PurePosixPath(image).stem].append(image)
        for file in its_files:
            if counts[folder := posixpath.dirname(file)] >= FILES_PER_FOLDER or holds_names(dataset, file):
                continue
            parts = folder.split("/")
            if namesakes := by_stem.get(PurePosixPath(file).stem):
                image = max(namesakes, key=lambda each: len(set(parts) & set(each.split("/"))))
                counts[folder] += 1
                yield SampledFile(label_set, image, file, _top_of(folder, image))
            elif dataset.format.many_images and dataset.format.has_suffix(file):
                for image in _listed_in(dataset, store, file, images)[:FILES_PER_FOLDER]:
                    yield SampledFile(label_set, image, file, file)


def samples_of_unwritten(dataset: Dataset, store: Store, label_set: str) -> list[SampledFile]:
    """For a label set of which only decisions are known: the files that it would have had, if it has gone."""
    if dataset.choice.usual.files if label_set == USUAL_LABELS else exists(dataset, label_set):
        return []
    return [
        SampledFile(
            label_set, image, label_set if dataset.format.many_images else f"{label_set}/{image}", label_set
        )
        for image in store.journal.of(label_set).images()[:_MOST_FILES]
    ]


class ContentMatcher:
    """Tells whether a dataset's labels are those of a label set whose own files have gone."""

    def __init__(self, store: Store, samples: Sequence[SampledFile]) -> None:
        self._store, self._samples, self._label_set = store, samples, samples[0].label_set
        self._journal = store.journal.of(self._label_set)
        self._edits = journalled_edits(self._journal)
        self._was_remapped = any(self._label_set in each.new_ids for each in store.renumberings.remaps())

    def fits(self, dataset: Dataset) -> bool:
        try:
            saved = list(islice(self._saved_edits_found(dataset), _MOST_FILES))
            if saved:  # Another program may have changed a few files since.
                is_alike = 2 * sum(saved) > len(saved)
            else:
                unchanged = list(self._labels_unchanged(dataset))
                is_alike = bool(unchanged) and all(unchanged)
        except ReviewError:
            return False
        if saved and dataset.label_set == self._label_set:
            return is_alike  # The review may have gone on in the renamed folder.
        return is_alike and not self._existed_beside_it(dataset)

    def _saved_edits_found(self, dataset: Dataset) -> Iterator[bool]:
        """For each file that was written, whether the dataset's has changed as that one did, and only so."""
        history = self._store.history
        for old, image in {each.file: each.image for each in self._samples}.items():
            if not ((new := label_file_of(dataset, image)) and (writes := history.writes_of(old))):
                continue
            later = next((each for each in history.writes_of(new) if each.id > writes[-1].id), None)
            content = history.content(later.before) if later else dataset.read_file(dataset.path_of(new))
            images = [image]
            if dataset.format.many_images:
                images += [each for each in self._edits if label_file_of(dataset, each) == new]
            before = dataset.files.parts_in(new, history.content(writes[-1].before), images)
            after = dataset.files.parts_in(new, content, images)
            changed = [each for each in before if before[each] != after[each]]
            verdicts = [self._is_our_edit(dataset, each, before[each], after[each]) for each in changed]
            yield True in verdicts and False not in verdicts

    def _is_our_edit(
        self, dataset: Dataset, image: str, before: bytes | None, after: bytes | None
    ) -> bool | None:
        """None where the boxes are the same."""
        size = self._store.cache.size_of(image)
        old, new = dataset.parse(image, before), dataset.parse(image, after)
        boxes = [
            Counter((box.class_id, rounded(box.bounds)) for box in each.boxes(size)) for each in (old, new)
        ]
        removed, added = ({bounds for _, bounds in a - b} for a, b in (boxes, boxes[::-1]))
        if not (removed or added):
            return None
        labels = new if boxes[1] else old
        lines = {
            line for each in self._edits.get(image, ()) for line in (each.edit.old, each.edit.new) if line
        }
        edited = [labels.box_of(line, size) for line in lines]
        document = Document(image, size, new, after, True, self._journal.records(image))
        edited += [each.written for each in fits_of(document, self._store) or ()]
        known = np.array([box.bounds for box in edited if box]).reshape(-1, 4)
        differing: set[Bounds] = removed ^ added if self._was_remapped else removed | added
        return all(same_place(known, np.array(bounds)).any() for bounds in differing)

    def _labels_unchanged(self, dataset: Dataset) -> Iterator[bool]:
        """For each thing that is known of files that were never written, whether it holds."""
        hashes = {each.file: each.base_key for each in self._journal.unsaved() if each.base_key}
        hashes |= {each.file: each.hash for each in self._samples if each.hash}
        for old, image in {each.file: each.image for each in self._samples if each.file in hashes}.items():
            new = label_file_of(dataset, image)
            yield new is not None and key_of(dataset.read_file(dataset.path_of(new))) == hashes[old]
        for image in self._journal.images()[:_MOST_IMAGES]:
            decisions = of_type(self._journal.records(image), Decision)
            decided = [
                each.box for each in decisions if each.kind in _ABOUT_A_LABEL and not each.is_answer_by_edit
            ]
            if decided and not self._edits.get(image):
                bounds = dataset.read_labels(image).boxes(self._store.cache.size_of(image)).bounds
                yield all(same_place(bounds, np.array(box)).any() for box in decided)

    def _existed_beside_it(self, dataset: Dataset) -> bool:
        """Whether the dataset's folder was there while the label set was reviewed: then it is a copy."""
        ours = self._journal.period()
        theirs = self._store.journal.of(dataset.label_set).period()
        if not ours:
            return False
        if theirs and dataset.label_set != self._label_set and theirs.first < ours.last:
            return True
        if sys.platform == "win32":  # Elsewhere, renaming or moving a folder sets its ctime.
            return False
        old = dataset.path_of(self._samples[0].folder)
        new = dataset.label_path(self._samples[0].image)
        stamps = (file_stamp(each) for each in (new, *new.parents) if not old.is_relative_to(each))
        changed = max((stamp[2] / 1e9 for stamp in stamps if stamp), default=ours.last)
        return changed + _CLOCK_TICK < ours.start_of_last_launch


def _top_of(folder: str, image: str) -> str:
    """`labels` for `labels/train`, where the image is in `images/train`."""
    parts, image_parts = folder.split("/"), image.split("/")[:-1]
    while len(parts) > 1 and image_parts and parts != image_parts and parts[-1] == image_parts.pop():
        parts.pop()
    return "/".join(parts) or "."


def _listed_in(dataset: Dataset, store: Store, file: str, images: list[str]) -> list[str]:
    """Which of the images a COCO file has, or had."""
    if listed := [image for image in images if label_file_of(dataset, image) == file]:
        return listed
    if writes := store.history.writes_of(file):
        with suppress(ReviewError):
            parts = dataset.files.parts_in(file, store.history.content(writes[-1].before), images)
            return [image for image, part in parts.items() if part is not None]
    return [each.image for each in store.journal.unsaved() if each.file == file]

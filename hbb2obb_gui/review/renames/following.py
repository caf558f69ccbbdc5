"""At each launch, bring the store's paths and label sets in line with the folders as they are now.

Each sampled folder is looked for by its files' inodes (`moves`). One that isn't found may be the open folder,
which its content then has to show (`by_content`). Last, each label set is named after where its folder is.
"""

import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.review.label_sets import known_label_sets
from hbb2obb_gui.review.renames.by_content import ContentMatcher, samples_from_history, samples_of_unwritten
from hbb2obb_gui.review.renames.moves import Moves, exists, find_labels, find_moved_images, folder_like
from hbb2obb_gui.review.renames.samples import LABEL_SAMPLES, SampledFile, by_folder, is_open, label_file_of
from hbb2obb_gui.review.renames.settings import renamed_settings
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.renaming import rename_in_rows, rename_label_sets
from hbb2obb_gui.store.settings import write_settings

_REPLACED = " (replaced)"  # Ends the stored path of a deleted folder whose name another has taken.


def follow_renames(dataset: Dataset, store: Store, open_labels: Callable[[Path], Dataset]) -> bool:
    """Gives whether the store has changed. `open_labels` opens the dataset with another `--hbb_dir`."""
    search = _Search(dataset, store, open_labels)
    if search.has_found_renames:
        with store.locks.writing():
            if LABEL_SAMPLES.get(store) != search.stored:  # Another launch was first.
                search = _Search(dataset, store, open_labels)
            _apply(search, store)
    for notice in search.notices:
        store.notify(notice)
    return search.has_found_renames


def _apply(search: "_Search", store: Store) -> None:
    """Give the store's rows and settings their new paths and label sets, in one transaction."""
    new_file, new_image = cache(search.files.new_path), cache(search.images.new_path)
    settings = renamed_settings(store, search.whole_sets, new_file, new_image)
    settings[LABEL_SAMPLES.name] = search.samples

    def transaction(connection: sqlite3.Connection) -> None:
        rename_in_rows(connection, new_file, new_image, search.new_label_set)
        rename_label_sets(connection, search.whole_sets)
        write_settings(connection, settings)

    if not store.database.write(transaction, durable=True):
        raise ReviewError(
            "A label folder has been moved, and its decisions can't follow it: the store can't be "
            f"written ({store.database.failure})."
        )


class _Search:
    """Finds where each sampled folder is now, and which label set that makes it. It changes nothing."""

    def __init__(self, dataset: Dataset, store: Store, open_labels: Callable[[Path], Dataset]) -> None:
        self._dataset, self._store, self._open_labels = dataset, store, open_labels
        self.files, self.images = Moves(dataset), Moves(dataset)
        self.whole_sets: dict[str, str] = {}  # Label sets' new names, by the old.
        self._parts: dict[tuple[str, str], str] = {}  # The same, by label set and folder of images.
        self.stored, self.notices = LABEL_SAMPLES.get(store), list[str]()
        for samples in by_folder(self.stored):
            find_moved_images(dataset, samples, self.images)
        self.samples = [each._replace(image=self.images.new_path(each.image)) for each in self.stored]
        is_in_place = self._find_by_identity()
        if not is_in_place or self.files.made() or self._has_lost_the_latest_work():
            self._find_by_content()
        moved = [
            f"{_in_words(old)} is now {_in_words(new)}"
            for old, new in (self.images.made() | self.files.made()).items()
            if _REPLACED not in new
        ]
        if moved:
            self.notices.append(f"Decisions and restore points have followed a rename: {listed(moved)}.")
        self._assign_label_sets()

    @property
    def has_found_renames(self) -> bool:
        return bool(self.files.made() or self.images.made() or self.whole_sets or self._parts)

    def new_label_set(self, label_set: str, image: str) -> str:
        return self._parts.get((label_set, posixpath.dirname(image))) or self.whole_sets.get(
            label_set, label_set
        )

    def _find_by_identity(self) -> bool:
        """Gives whether the open labels are where they were."""
        dataset, is_in_place, missing, taken = self._dataset, False, [], set()
        for samples in by_folder(self.samples):
            first, new = samples[0], find_labels(dataset, samples)
            if new is None:
                missing.append(first)
            elif new == first.folder:
                self.files.stay(new)
                is_in_place |= first.label_set == dataset.label_set and is_open(dataset, first)
            else:
                is_reused = any(exists(dataset, each.file) for each in samples)
                self.files.add(first.folder, new, first.top, is_reused=is_reused)
                taken.add(new)
        for each in missing:  # If another folder has taken its name, its rows get a path that no folder has.
            if each.folder in taken and not {each.folder, each.top} & self.files.targets.keys():
                aside = each.top + _REPLACED
                while any(other.top == aside for other in self.samples):
                    aside += _REPLACED
                self.files.add(each.folder, aside + each.folder.removeprefix(each.top), is_reused=True)
        return is_in_place

    def _has_lost_the_latest_work(self) -> bool:
        """A launch that was killed took no samples of the folders that it went on to."""
        files = [each.file for each in self._store.journal.unsaved()] + self._store.history.latest_files(1)
        folders = set(map(posixpath.dirname, files))
        return not all(_REPLACED in folder or exists(self._dataset, folder) for folder in folders)

    def _find_by_content(self) -> None:
        dataset, own = self._dataset, self._dataset.label_set
        is_new = not any(each.label_set == own and is_open(dataset, each) for each in self.samples)
        label_set_at = {each.folder: each.label_set for each in self.samples}
        for each in samples_from_history(dataset, self._store):
            label_set = label_set_at.get(each.folder, each.label_set)
            self.samples.append(each._replace(label_set=label_set, image=self.images.new_path(each.image)))
        gone = self._gone_label_sets()
        matchers = {label_set: ContentMatcher(self._store, samples) for label_set, samples in gone.items()}
        alike = [label_set for label_set, matcher in matchers.items() if matcher.fits(dataset)]
        if own in alike:
            self._take_for_open(gone[own])
        elif len(alike) == 1 and not self._has_a_twin(matchers[alike[0]]):
            self._take_for_open(gone[alike[0]])
        elif is_new and (names := self._once_saved(gone)):
            self.notices.append(
                f"The labels in {listed(names)} have gone, and these can't be shown to be the same, so their "
                "decisions and restore points are not used. If they are the same, give them their old name, "
                "open them once, and rename them again."
            )

    def _once_saved(self, gone: dict[str, list[SampledFile]]) -> list[str]:
        """A folder that is known only by files that were yet to be made may never have existed."""
        unmade = {each.file for each in self._store.journal.unsaved() if each.base_key is None}
        known = (samples for samples in gone.values() if any(each.file not in unmade for each in samples))
        return sorted({_in_words(samples[0].top) for samples in known})

    def _gone_label_sets(self) -> dict[str, list[SampledFile]]:
        """The samples of the folders that weren't found, where the open labels have the same images."""
        dataset, gone = self._dataset, defaultdict[str, list[SampledFile]](list)
        for samples in by_folder(self.samples):
            if all(map(self._has_gone, samples)):
                gone[samples[0].label_set] += samples
        sampled = {dataset.label_set, *(each.label_set for each in self.samples)}
        for label_set in sorted(known_label_sets(dataset, self._store) - sampled):
            gone[label_set] = samples_of_unwritten(dataset, self._store, label_set)
        return {
            label_set: samples
            for label_set, samples in gone.items()
            if any(label_file_of(dataset, each.image) for each in samples)
        }

    def _has_gone(self, sample: SampledFile) -> bool:
        dataset, file = self._dataset, sample.file
        is_found = self.files.new_path(file) != file or exists(dataset, file)
        return not (is_found or _REPLACED in file or is_open(dataset, sample))

    def _has_a_twin(self, matcher: ContentMatcher) -> bool:
        """Whether another folder fits as well, so that either may be the copy."""
        for path in self._dataset.other_label_sets():
            with suppress(ReviewError):
                if matcher.fits(self._open_labels(path)):
                    return True
        return False

    def _take_for_open(self, gone: list[SampledFile]) -> None:
        dataset = self._dataset
        if gone[0] not in self.samples:  # Only its decisions are known, so it has no path but its name.
            self.whole_sets[gone[0].label_set] = dataset.label_set
            self.files.add(gone[0].top, dataset.relative(dataset.chosen or dataset.label_folder))
            return
        for each in gone:
            if file := label_file_of(dataset, each.image):
                self.files.add(each.folder, folder_like(each, file), each.top)

    def _assign_label_sets(self) -> None:
        """Decisions belong to a folder, and the name of its label set depends on where that is."""
        samples, whole_sets = list[SampledFile](), self.whole_sets
        # The folders of images, by their old label set and then by their new one.
        image_folders: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for old in by_folder(self.samples):
            new = [self._moved(each) for each in old]
            label_set = self._label_set_for(new, has_moved=new != old)
            image_folders[old[0].label_set][label_set].update(posixpath.dirname(each.image) for each in new)
            samples += (each._replace(label_set=label_set) for each in new)
        self.samples = samples
        for old_set, by_new_set in image_folders.items():
            # The images that weren't sampled stay if any do, and else go with the first.
            rest = old_set if old_set in by_new_set else next(iter(by_new_set))
            if rest != old_set:
                whole_sets[old_set] = rest
            for new_set, folders in by_new_set.items():
                self._parts |= {(old_set, each): new_set for each in folders - by_new_set[rest]}
        if (owner := whole_sets.get(self._dataset.label_set)) and not self.notices:
            self.notices.append(
                f"The decisions and restore points so far are those of {owner}, and stay with it. "
                "Each label folder has its own."
            )

    def _moved(self, sample: SampledFile) -> SampledFile:
        file, top = self.files.new_path(sample.file), self.files.new_path(sample.top)
        if file == sample.file:
            return sample
        is_under_top = f"{file}/".startswith(f"{top}/")
        return sample._replace(file=file, top=top if is_under_top else posixpath.dirname(file) or ".")

    def _label_set_for(self, samples: list[SampledFile], has_moved: bool) -> str:
        dataset, first = self._dataset, samples[0]
        if any(is_open(dataset, each) for each in samples):
            return dataset.label_set
        if first.label_set == dataset.label_set and (
            not dataset.has_labels or any(label_file_of(dataset, each.image) for each in samples)
        ):
            # Other labels, or none, go by its name now.
            return first.top if first.top != dataset.label_set else first.folder
        if not has_moved:
            return first.label_set
        is_usual = dataset.label_set_at(dataset.path_of(first.top)) == USUAL_LABELS
        return USUAL_LABELS if is_usual and first.label_set == USUAL_LABELS else first.top


def _in_words(folder: str) -> str:
    return {USUAL_LABELS: "the usual folder", "": "."}.get(folder, folder)

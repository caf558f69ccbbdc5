"""At each launch, bring the store's paths and label sets in line with the folders as they are now."""

import json
import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.errors import ReviewError
from hbb2obb_gui.review import batch, label_sets
from hbb2obb_gui.review.renames import by_content, moves
from hbb2obb_gui.review.renames.samples import (
    LABEL_SAMPLES,
    SampledFile,
    by_folder,
    is_open,
    label_file_of,
    stored_samples,
)
from hbb2obb_gui.store import Store, contents, set_setting
from hbb2obb_gui.store.renaming import rename_in_rows, replace_version
from hbb2obb_gui.words import listed

_REPLACED = " (replaced)"  # Ends the stored path of a deleted folder whose name another has taken.


def follow_renames(dataset: Dataset, store: Store, open_labels: Callable[[Path], Dataset]) -> bool:
    """Gives whether the store has changed. `open_labels` opens the dataset with another `--hbb_dir`."""
    plan = _Plan(dataset, store, open_labels)
    if plan:
        with store.locks.writing():
            if stored_samples(store) != plan.stored:  # Another launch was first.
                plan = _Plan(dataset, store, open_labels)
            if plan and not plan.apply():
                raise ReviewError(
                    "A label folder has been moved, and its decisions can't follow it: the store can't be "
                    f"written ({store.database.failure})."
                )
    for notice in plan.notices:
        store.notify(notice)
    return bool(plan)


class _Plan:
    """Where each sampled folder is now, and which label set that makes it. Falsy where nothing changes."""

    def __init__(self, dataset: Dataset, store: Store, open_labels: Callable[[Path], Dataset]) -> None:
        self._dataset, self._store, self._open_labels = dataset, store, open_labels
        self._files, self._images = moves.Moves(dataset), moves.Moves(dataset)
        self._whole_sets: dict[str, str] = {}  # Old names to new ones.
        self._parts: dict[tuple[str, str], str] = {}  # By label set and folder of images: the new label set.
        self.stored, self.notices = stored_samples(store), list[str]()
        for samples in by_folder(self.stored):
            moves.find_images(dataset, samples, self._images)
        self._samples = [each._replace(image=self._images.new_path(each.image)) for each in self.stored]
        is_in_place = self._find_by_identity()
        if not is_in_place or self._files.made() or self._has_lost_the_latest_work():
            self._find_by_content()
        if renamed := [f"{old or '.'} is now {new or '.'}" for old, new in self._followed().items()]:
            self.notices.append(f"{listed(renamed)}. Decisions and restore points have followed.")
        self._assign_label_sets()

    def __bool__(self) -> bool:
        return bool(self._files.made() or self._images.made() or self._whole_sets or self._parts)

    def _followed(self) -> dict[str, str]:
        made = self._images.made() | self._files.made()
        return {
            "The usual label folder" if old == USUAL_LABELS else old: new
            for old, new in made.items()
            if _REPLACED not in new
        }

    def _find_by_identity(self) -> bool:
        """Gives whether the open labels are where they were."""
        dataset, is_in_place, missing, taken = self._dataset, False, [], set()
        for samples in by_folder(self._samples):
            first, new = samples[0], moves.find_labels(dataset, samples)
            if new is None:
                missing.append(first)
            elif new == first.folder:
                self._files.stay(new)
                is_in_place |= first.label_set == dataset.label_set and is_open(dataset, first)
            else:
                is_reused = any(moves.exists(dataset, each.file) for each in samples)
                self._files.add(first.folder, new, first.top, is_reused=is_reused)
                taken.add(new)
        for each in missing:
            if each.folder in taken and each.folder not in self._files.targets:
                aside = each.top + _REPLACED
                while any(other.top == aside for other in self._samples):
                    aside += _REPLACED
                self._files.targets.setdefault(each.top, aside)
                self._files.add(each.top, self._files.targets[each.top], is_reused=True)
        return is_in_place

    def _has_lost_the_latest_work(self) -> bool:
        """A launch that was killed took no samples of the folders that it went on to."""
        files = [each.file for each in self._store.journal.unsaved()] + self._store.history.latest_files(1)
        folders = set(map(posixpath.dirname, files))
        return not all(_REPLACED in folder or moves.exists(self._dataset, folder) for folder in folders)

    def _find_by_content(self) -> None:
        dataset, store, own = self._dataset, self._store, self._dataset.label_set
        is_new = not any(each.label_set == own and is_open(dataset, each) for each in self._samples)
        label_set_at = {each.folder: each.label_set for each in self._samples}
        for each in by_content.samples_from_history(dataset, store):
            label_set, image = (
                label_set_at.get(each.folder, each.label_set),
                self._images.new_path(each.image),
            )
            self._samples.append(each._replace(label_set=label_set, image=image))
        gone = defaultdict[str, list[SampledFile]](list)
        sampled = {each.label_set for each in self._samples}
        for samples in by_folder(self._samples):
            if all(map(self._has_gone, samples)):
                gone[samples[0].label_set] += samples
        for label_set in sorted(label_sets.known_label_sets(dataset, store) - sampled - {own}):
            gone[label_set] = by_content.samples_of_unwritten(dataset, store, label_set)
        found = {
            label_set: samples
            for label_set, samples in gone.items()
            if any(label_file_of(dataset, each.image) for each in samples)
        }
        likenesses = {label_set: by_content.Likeness(store, samples) for label_set, samples in found.items()}
        alike = [label_set for label_set, likeness in likenesses.items() if likeness.fits(dataset)]
        if own in alike:
            self._take_for_open(found[own])
        elif len(alike) == 1 and not self._has_a_twin(likenesses[alike[0]]):
            self._take_for_open(found[alike[0]])
        elif found and is_new:
            names = {samples[0].top.replace(USUAL_LABELS, "the usual folder") for samples in found.values()}
            self.notices.append(
                f"The labels in {listed(sorted(names))} have gone, and these can't be shown to be the same, "
                "so their decisions and restore points are not used. If they are the same, give them their "
                "old name, open them once, and rename them again."
            )

    def _has_gone(self, sample: SampledFile) -> bool:
        dataset, file = self._dataset, sample.file
        is_found = self._files.new_path(file) != file or moves.exists(dataset, file)
        return not (is_found or _REPLACED in file or is_open(dataset, sample))

    def _has_a_twin(self, likeness: by_content.Likeness) -> bool:
        """Whether another folder fits as well, so that either may be the copy."""
        for path in self._dataset.other_label_sets():
            with suppress(ReviewError):
                if likeness.fits(self._open_labels(path)):
                    return True
        return False

    def _take_for_open(self, gone: list[SampledFile]) -> None:
        dataset = self._dataset
        if not any(each.label_set == gone[0].label_set for each in self._samples):
            # Only its decisions are known, so it has no paths but its name.
            self._whole_sets[gone[0].label_set] = dataset.label_set
            self._files.add(gone[0].top, dataset.relative(dataset.chosen or dataset.label_folder))
            return
        for each in gone:
            if file := label_file_of(dataset, each.image):
                self._files.add(each.folder, moves.folder_like(each, file), each.top)

    def _assign_label_sets(self) -> None:
        """Decisions belong to a folder, and the name of its label set depends on where that is."""
        samples, folders = (
            list[SampledFile](),
            defaultdict[str, defaultdict[str, set[str]]](lambda: defaultdict(set)),
        )
        for old in by_folder(self._samples):
            new = [self._moved(each) for each in old]
            label_set = self._label_set_for(new, has_moved=new != old)
            folders[old[0].label_set][label_set].update(posixpath.dirname(each.image) for each in new)
            samples += (each._replace(label_set=label_set) for each in new)
        self._samples = samples
        for old_set, by_new_set in folders.items():
            rest = old_set if old_set in by_new_set else next(iter(by_new_set))
            if rest != old_set:
                self._whole_sets[old_set] = rest
            for new_set, image_folders in by_new_set.items():
                self._parts |= {(old_set, each): new_set for each in image_folders - by_new_set[rest]}
        own = self._dataset.label_set
        if own in self._whole_sets and not self.notices:
            self.notices.append(
                f"The decisions and restore points so far are those of {self._whole_sets[own]}, and stay "
                "with it. Each label folder has its own."
            )

    def _moved(self, sample: SampledFile) -> SampledFile:
        file = self._files.new_path(sample.file)
        if file == sample.file:
            return sample
        top = self._files.new_path(sample.top)
        return sample._replace(
            file=file, top=top if f"{file}/".startswith(f"{top}/") else posixpath.dirname(file)
        )

    def _label_set_for(self, samples: list[SampledFile], has_moved: bool) -> str:
        dataset, first = self._dataset, samples[0]
        if any(is_open(dataset, each) for each in samples):
            return dataset.label_set
        if first.label_set == dataset.label_set and (
            not dataset.has_labels or any(label_file_of(dataset, each.image) for each in samples)
        ):
            return (
                first.top if first.top != dataset.label_set else first.folder
            )  # Other labels have its name.
        if has_moved and not first.label_set == USUAL_LABELS == dataset.label_set_at(
            dataset.path_of(first.top)
        ):
            return first.top
        return first.label_set

    def apply(self) -> bool:
        store, settings, versions = self._store, self._new_settings(), self._new_numberings()
        keys = {
            name: label_sets.key_of_name(name, store)
            for pair in (*self._whole_sets.items(), *((old, new) for (old, _), new in self._parts.items()))
            for name in pair
        }
        names = {key: name for name, key in keys.items()}

        def new_key(key: str, image: str) -> str:
            if (old := names.get(key)) is None:
                return key
            return keys[self._parts.get((old, posixpath.dirname(image))) or self._whole_sets.get(old, old)]

        def transaction(connection: sqlite3.Connection) -> None:
            rename_in_rows(connection, cache(self._files.new_path), cache(self._images.new_path), new_key)
            for name, value in settings.items():
                set_setting(connection, name, value)
            for key, content in versions.items():
                replace_version(connection, batch.NUMBERING_FILE, key, contents.keep(connection, content))

        with store.database.durably():
            return store.database.write(transaction)

    def _new_settings(self) -> dict[str, object]:
        store, new_path = self._store, self._files.new_path
        settings = label_sets.renamed_settings(store, self._whole_sets, new_path)
        for name, rename in (
            ("hbb_dir", new_path),
            ("map_path", new_path),
            ("position", self._images.new_path),
        ):
            if path := store.setting(name, ""):
                settings[name] = rename(path)
        if numbering := batch.numbering(store):
            settings[batch.NUMBERING] = self._renamed_numbering(numbering)
        return settings | {LABEL_SAMPLES: self._samples}

    def _new_numberings(self) -> dict[str, bytes]:
        """The earlier records of remaps, which a restore brings back, by their present keys."""
        history, versions = self._store.history, {}
        for key in filter(None, (write.before for write in history.writes_of(batch.NUMBERING_FILE))):
            with suppress(ReviewError):  # Restoring reports the damage.
                numbering = self._renamed_numbering(json.loads(history.content(key) or b"{}"))
                versions[key] = json.dumps(numbering, sort_keys=True).encode()
        return versions

    def _renamed_numbering(self, numbering: dict[str, Any]) -> dict[str, Any]:
        new, renamed = self._whole_sets, dict(numbering)
        if "label_set" in numbering:
            renamed["label_set"] = new.get(numbering["label_set"], numbering["label_set"])
        if "remaps" in numbering:
            renamed["remaps"] = [[new.get(name, name), pairs] for name, pairs in numbering["remaps"]]
        return renamed

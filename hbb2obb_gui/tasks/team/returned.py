"""Read a package that has come back, and refuse one that doesn't belong here or isn't whole."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.messages import Command, Option, remedy
from hbb2obb_gui.core.paths import STORE_FOLDER, has_store, stores_of
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.formats.skeletons import Skeleton
from hbb2obb_gui.dataset.labels.diff import match_objects
from hbb2obb_gui.dataset.labels.objects import real_differences
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.journalled import SignedEdit, journalled_edits
from hbb2obb_gui.review.label_sets import name_today
from hbb2obb_gui.review.opening import Request, begin_review, storeless_review
from hbb2obb_gui.review.readings import recall_readings
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.review.renumbering import ids_by_name
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store import Store, store_in_memory
from hbb2obb_gui.store.locks import Locks
from hbb2obb_gui.store.settings import SPLITS_MADE
from hbb2obb_gui.tasks.team.package import Manifest, Original, read_manifest


class Returned(NamedTuple):
    folder: Path
    manifest: Manifest
    documents: dict[str, Document]  # With their unsaved edits.
    stamps: dict[str, str]  # By image: the id of its latest operation.
    edits: dict[str, list[SignedEdit]]  # By image.
    has_store: bool
    shows_image_fields: bool  # Whether changes to an image's own fields can be told.
    new_ids: dict[int, int]  # The split's class ids by its own, where another program has renumbered them.
    skeletons: dict[str, Skeleton]  # Those that its label files state, by class name.


def _package_store(root: Path, notify: Callable[[str], None], *_: str) -> Store:
    """Refuses a package whose label files are being written, or would have to be before they are read."""
    store = store_in_memory(root, notify)
    unsaved, locks = store.journal.unsaved(), [Locks(each, store.launch) for each in stores_of(root)]
    held = [u.image for u in unsaved if any(each.is_alive(u.launch, clear=False) for each in locks)]
    is_cut_short = store.history.unfinished_batch() or len({each.image for each in unsaved}) < len(unsaved)
    if held or is_cut_short:
        store.close()
        raise InputError(
            f"A window has unsaved changes to {listed(held, 3)} in {root}. "
            "Save them there, and collect again."
            if held
            else f"Work in {root} was cut short. Open that folder, save, and collect again."
        )
    return store


def read_package(folder: Path, review: Review, warn: Callable[[str], None], progress: Progress) -> Returned:
    manifest = read_manifest(folder)
    _check_origin(folder, manifest, review)
    is_stored = has_store(absolute(folder))
    hbb_dir = absolute(folder / manifest.hbb_dir) if manifest.hbb_dir else None
    style = review.dataset.style
    request = Request(folder, hbb_dir, encoding=style.codec, columns=style.columns)

    def notify(text: str) -> None:
        warn(f"{folder}: {text}")

    with (
        begin_review(request, notify, open_store=_package_store)
        if is_stored
        else storeless_review(request.dataset(), notify) as package
    ):
        if not is_stored:
            recall_readings(package.dataset, review.store)
        if package.dataset.chosen != hbb_dir and package.dataset.label_set != USUAL_LABELS:
            raise InputError(
                f"{folder} was reviewed in {package.dataset.label_set}, which isn't its label folder."
            )
        new_ids = _checked_classes(folder, manifest, package, review.dataset)
        stamps = {image: package.store.journal.latest(image) for image in package.store.journal.images()}
        if recovered := recover(package):
            warn(
                f"{folder} had unsaved changes to {counted(len(recovered), 'image')}. They are collected too."
            )
        if unsaved := package.store.journal.unsaved():
            lost = listed([each.image for each in unsaved], 3)
            raise InputError(
                f"{folder} has unsaved changes to {lost}. Open it, save them, and collect again."
            )
        images = tracked(list(manifest.images), f"Reading {folder.name}", progress)
        documents = {image: _checked(folder, package, image, manifest.images[image]) for image in images}
        if gained := [each for each in package.dataset.iter_images() if each not in documents]:
            warn(f"{folder} has gained images, which are not collected: {listed(gained)}.")
        edits = journalled_edits(package.store.journal)
        skeletons = dict(package.dataset.files.declared_skeletons())
    if not is_stored:
        warn(f"{folder} lacks its {STORE_FOLDER} folder, so its decisions and notes are not collected.")
    shows_fields = manifest.has_image_entries or not review.dataset.format.many_images
    return Returned(folder, manifest, documents, stamps, edits, is_stored, shows_fields, new_ids, skeletons)


def _check_origin(folder: Path, manifest: Manifest, review: Review) -> None:
    dataset, store = review.dataset, review.store
    label_set = name_today(store, manifest.label_set, since=manifest.split)
    is_known = manifest.split in SPLITS_MADE.get(store)
    images = map(dataset.image_path, manifest.images)
    if label_set != dataset.label_set and (is_known or all(path.is_file() for path in images)):
        if label_set == USUAL_LABELS:
            how = remedy("Collect it into the usual labels, with {} unset.", Option("hbb_dir"))
        else:
            how = remedy("Collect it into those, with {}.", Option("hbb_dir", label_set))
        raise InputError(f"{folder} was split from other labels of {manifest.dataset}.", how)
    if not is_known:
        # The store may have been lost. The package fits if its images and labels are unchanged here.
        ours = set(dataset.iter_images())
        for image, (digest, labels, _) in manifest.images.items():
            if image not in ours or store.cache.hash_of(image) != digest or _differs(review, image, labels):
                raise InputError(
                    f"{folder} was split from another dataset, called {manifest.dataset}: {image} differs "
                    f"here. Collect it into that one, with its {STORE_FOLDER} folder."
                )
    names, moved = dataset.names.by_id, split_ids(manifest, dataset)
    gone = (key for key, name in manifest.names.items() if name not in names.values())
    # A YOLO class may have a new name, as long as it has kept its id.
    if manifest.remap != store.renumberings.latest_key or any(
        dataset.lines_hold_names or key in moved for key in gone
    ):
        raise InputError(
            f"{folder} is from before a remap or a renaming of the classes here, so its ids would be wrong.",
            remedy("Take that back with {}, collect, and then do it again.", Command("restore")),
        )


def split_ids(manifest: Manifest, dataset: Dataset) -> dict[int, int]:
    """The ids that the classes had at the split, by those that they have now, where they differ."""
    return ids_by_name(dataset.names.by_id, manifest.names.items())


def _differs(review: Review, image: str, content: bytes | None) -> bool:
    document = review.documents.read(image)
    old, new = (
        each.objects(document.size) for each in (review.dataset.parse(image, content), document.labels)
    )
    found = match_objects(old, new, None)
    return not len(old) == len(new) == len(found) or any(
        real_differences(old[a], new[b]) for a, b in found.items()
    )


def _checked_classes(folder: Path, manifest: Manifest, package: Review, dataset: Dataset) -> dict[int, int]:
    """Gives the split's ids by the package's."""
    if package.store.renumberings.remaps():
        raise InputError(
            f"The classes of {folder} were remapped after the split. Restore that folder to before the remap."
        )
    moved = split_ids(manifest, dataset)
    known = [
        *manifest.names.items(),
        *((moved.get(key, key), name) for key, name in dataset.names.by_id.items()),
    ]
    for class_id, name in package.dataset.names.by_id.items():
        if name not in (*manifest.names.values(), *dataset.names.by_id.values()):
            raise InputError(
                f"Class {class_id} is “{name}” in {folder}, and not here. Give it that name here, in "
                "Edit → Classes, or put the package's names back."
            )
    return ids_by_name(package.dataset.names.by_id, known)


def _checked(folder: Path, package: Review, image: str, original: Original) -> Document:
    document, file = package.documents.get(image), package.documents.file_of(image)
    fault = document.locked
    if not fault and original.labels is not None and not document.exists:
        fault = f"{file} has lost the labels of {image}."
    elif not fault and document.saved != original.labels:
        known = Counter(each.text for each in package.dataset.parse(image, original.labels).problems)
        fault = next((str(each) for each in document.labels.problems if each.text not in known), None)
    if fault:
        raise InputError(
            f"{folder} is damaged, so nothing was collected. {fault} Mend that, or copy the package again."
        )
    return document

"""The two label folders of a conversion."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from hbb2obb_gui.core.errors import InputError, reason_of
from hbb2obb_gui.core.messages import Option, joined, remedy
from hbb2obb_gui.core.paths import has_store
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.dataset.folders import same_file
from hbb2obb_gui.dataset.formats.base import LABEL_FOLDERS, ORIENTED_FOLDER
from hbb2obb_gui.dataset.names.choice import yaml_lines
from hbb2obb_gui.dataset.names.plain import without_gaps
from hbb2obb_gui.dataset.unread_labels import labels_elsewhere
from hbb2obb_gui.review.batch import read_file, take_back_unfinished_batch
from hbb2obb_gui.review.label_sets import recall_class_ids, upright_source
from hbb2obb_gui.review.opening import Request, as_last_read
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store import Store, open_store
from hbb2obb_gui.store.history import Rewrite
from hbb2obb_gui.store.settings import ORIENTED_FROM

_OUT = Option("out", command="orient")
_ELSEWHERE = remedy("Choose another folder ({}).", _OUT)


def usual_out(dataset: Dataset, store: Store) -> Path:
    """The default output folder: `labels_obb`, or the open label folder if `orient` made that."""
    return dataset.root / ORIENTED_FOLDER if upright_source(dataset, store) is None else dataset.label_folder


def take_back_outside(request: Request, out: Path) -> None:
    """Undo a killed run's writes to `out`. Outside the root, that takes a dataset opened on that folder."""
    target = replace(request, hbb_dir=out, columns=None).dataset() if out.is_dir() else None
    if target and has_store(target.root):
        with closing(open_store(target.root, lambda text: None)) as store:
            take_back_unfinished_batch(target, store, store.notify)


def upright_dataset(review: Review, request: Request) -> Dataset:
    """The labels to convert: the open ones or, if `orient` made those, the ones that they came from."""
    dataset, store = review.dataset, review.store
    if (source := upright_source(dataset, store)) is not None:
        upright = replace(request, hbb_dir=dataset.path_of(source) if source else None)
        dataset = as_last_read(upright, upright.dataset(), store)
        recall_class_ids(dataset, store)
    if not dataset.has_labels:
        causes = f"{dataset.root} has no boxes to orient.", labels_elsewhere(dataset).text
        raise InputError(joined(" ", filter(None, causes)))
    return dataset


def oriented_dataset(source: Dataset, store: Store, request: Request, out: Path) -> Dataset:
    """The dataset with `out` as its labels. It creates `out`, whose name in the store may depend on that."""
    if out.parent == source.root and out.name in LABEL_FOLDERS and out.name != ORIENTED_FOLDER:
        raise InputError(f"{out.name} would be taken for the upright labels.", _ELSEWHERE)
    if source.root.is_relative_to(out) or (
        out != source.label_folder
        and out.is_relative_to(source.label_folder)
        and source.label_folder != source.root
    ):
        raise InputError(f"{out} would mix oriented boxes with the dataset's files.", _ELSEWHERE)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {out} can't be made: {reason_of(error)}.") from error
    target = replace(request, hbb_dir=out).dataset()
    images = {image.rpartition("/")[0]: image for image in source.iter_images()}.values()
    neighbours = {
        each.parent for image in images for each in (source.label_path(image), source.image_path(image))
    }
    homes = {out, *(target.label_path(image).parent for image in images)}
    if any(same_file(home, each) for home in homes for each in neighbours):
        raise InputError(
            f"{out} holds the images, or the labels to convert, which are never changed.",
            remedy(
                "Choose another folder ({}), or the upright boxes' folder as {}.", _OUT, Option("hbb_dir")
            ),
        )
    if target.format.names_classes:  # The oriented boxes are written with class ids.
        raise InputError(f"{out} holds {target.format.title} labels.", _ELSEWHERE)
    chosen = source.relative(source.chosen) if source.chosen and source.label_set != USUAL_LABELS else ""
    earlier = upright_source(target, store)
    if earlier not in (None, chosen) and target.has_labels:
        raise InputError(
            f"{out} was made from {earlier or 'the usual labels'}, and not these.",
            remedy("Give that as {}, or choose another folder ({}).", Option("hbb_dir"), _OUT),
        )
    ORIENTED_FROM.set(store, ORIENTED_FROM.get(store) | {target.relative(target.label_folder): chosen})
    return target


def names_rewrites(source: Dataset, target: Dataset, store: Store) -> list[Rewrite]:
    """A names file, where the oriented folder wouldn't find the upright labels' names."""
    file = target.relative(target.label_folder / "classes.yaml")
    before = read_file(target, file)
    is_needed = source.names.by_id and source.names.by_id != target.names.by_id
    if is_needed and before in (None, _names_text(target)):  # A file that someone has edited stays.
        return [Rewrite(file, before, _names_text(source))]
    return []


def _names_text(dataset: Dataset) -> bytes:
    names = without_gaps(dataset.names.by_id)
    return "".join(f"{line}\n" for line in ("# Written by orient", *yaml_lines(names))).encode()

"""Rewriting a whole label file, or reading an earlier version of it. A COCO file holds many images."""

from collections.abc import Iterable, Mapping
from typing import Any

from hbb2obb_gui.dataset.coco_files import content_of
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.labels.coco import CocoLabels
from hbb2obb_gui.dataset.labels.coco_file import CocoFile, CocoPart
from hbb2obb_gui.dataset.labels.named import NamedLabels, class_name, names_after


def classes_in(dataset: Dataset, file: str, content: bytes) -> list[int | None]:
    """The class of each line or annotation."""
    if not dataset.coco:
        return dataset.parse_file(file, content).line_classes()
    coco = _coco(dataset, file, content)
    ids = {each.name: dataset.classes.id_of(each.name) for each in coco.categories.values()}
    return [ids.get(name or "") for name in coco.names_in_use()]


def renumbered(dataset: Dataset, file: str, content: bytes, mapping: Mapping[int, int]) -> bytes:
    if dataset.coco:
        return renamed(dataset, file, content, names_after(dataset.classes, mapping))
    return dataset.parse_file(file, content).renumbered(mapping).to_bytes()


def renamed(dataset: Dataset, file: str, content: bytes, names: Mapping[int, str | None]) -> bytes:
    """For a format that names its classes. A class whose new name is None is deleted."""
    if not dataset.coco:
        labels = dataset.parse_file(file, content)
        assert isinstance(labels, NamedLabels)
        return labels.renamed(names).to_bytes()
    coco = _coco(dataset, file, content)
    ids = {class_name(each.name): dataset.classes.id_of(each.name) for each in coco.categories.values()}
    return coco.renamed({name: names[key] for name, key in ids.items() if key in names}).to_bytes()


def parts_of(
    dataset: Dataset, file: str, content: bytes | None, images: Iterable[str]
) -> dict[str, bytes | None]:
    """What this version of the file holds for each image, as `Dataset.label_content` gives it."""
    if not dataset.coco or content is None:
        return dict.fromkeys(images, content)
    coco = _coco(dataset, file, content)
    return {image: content_of(coco, image_id) for image, image_id in _ids(dataset, coco, images).items()}


def with_parts(
    dataset: Dataset,
    file: str,
    content: bytes,
    parts: Mapping[str, bytes | None],
    skeletons: Mapping[str, Mapping[str, Any]] = {},
) -> bytes:
    """A version of a COCO file, with these images' parts in place of its own, and the skeletons it lacks."""
    return _with_parts(dataset, _coco(dataset, file, content).with_skeletons(skeletons), parts)


def last_read_with(dataset: Dataset, file: str, parts: Mapping[str, bytes | None]) -> bytes:
    """Like `with_parts`, from the last version that could be read, since the file may be unreachable."""
    assert dataset.coco
    return _with_parts(dataset, dataset.coco.last_read[dataset.path_of(file)], parts)


def _with_parts(dataset: Dataset, coco: CocoFile, parts: Mapping[str, bytes | None]) -> bytes:
    ids = _ids(dataset, coco, parts)
    changed, _ = coco.with_parts([as_part(dataset, image, ids[image], parts[image]) for image in parts])
    return changed.to_bytes()


def as_part(dataset: Dataset, image: str, image_id: str | None, content: bytes | None) -> CocoPart:
    labels = dataset.parse(image, content)
    assert isinstance(labels, CocoLabels)
    return CocoPart(image_id, None if content is None else labels.lines, labels.source.picture, labels.image)


def _coco(dataset: Dataset, file: str, content: bytes) -> CocoFile:
    assert dataset.coco
    return dataset.coco.parse(dataset.path_of(file), content)


def _ids(dataset: Dataset, coco: CocoFile, images: Iterable[str]) -> dict[str, str | None]:
    """The images' ids in this version, found by file name, since another program may renumber them."""
    assert dataset.coco
    by_name, name_of = {entry.file_name: key for key, entry in coco.images.items()}, dataset.coco.name_for
    return {image: by_name.get(name_of(image)) for image in images}

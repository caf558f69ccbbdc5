"""A dataset's objects with all that an export can keep: marks, masks, keypoints and their skeletons."""

import json
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from hbb2obb_gui.core.boxes import Box, Boxes
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.exchange.coco import coco_skeletons, with_mask_and_keypoints
from hbb2obb_gui.dataset.exchange.collection import IS_CROWD, NO_DETAILS, Details
from hbb2obb_gui.dataset.exchange.skeletons import Skeleton
from hbb2obb_gui.dataset.exchange.yolo import KPT_EDGES
from hbb2obb_gui.dataset.labels.coco import name_and_annotation
from hbb2obb_gui.dataset.labels.grammar import class_in
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.labels.named import NamedLabels
from hbb2obb_gui.dataset.labels.voc import VocLabels
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, read_names_text

_DEPTHS = {"flip_idx": 1, "kpt_names": 2, KPT_EDGES: 3}  # How deeply each key of a data.yaml is nested.


class Objects(NamedTuple):
    boxes: Boxes  # The crowd regions come last.
    details: list[Details]
    with_other_fields: int  # How many have fields that aren't among their details.


class ObjectReader:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._yaml = dataset, _data_yaml(dataset)
        self._coco_skeletons, self._yolo_skeleton = cache(coco_skeletons), cache(self._read_yolo_skeleton)

    def declared_skeletons(self) -> list[tuple[int, Skeleton]]:
        """With their classes, whether or not a box uses them."""
        dataset = self._dataset
        if dataset.coco:
            return [
                (dataset.classes.id_of(coco.categories[key].name), skeleton)
                for coco in dataset.coco.readable()
                for key, skeleton in self._coco_skeletons(coco).items()
            ]
        shape = dataset.style.task.keypoints
        return [(each, self._yolo_skeleton(each, shape[0])) for each in dataset.names.by_id] if shape else []

    def read(self, image: str, labels: Labels, size: Size) -> Objects:
        if isinstance(labels, NamedLabels):
            return self._named_objects(image, labels)
        boxes = labels.boxes(size)
        return Objects(boxes, [] if boxes.outlines is None else list(map(self._yolo_details, boxes)), 0)

    def _named_objects(self, image: str, labels: NamedLabels) -> Objects:
        found: list[tuple[Box, Details]] = []
        with_other_fields, coco = 0, self._dataset.coco
        skeletons = self._coco_skeletons(coco.place_of(image)[0]) if coco and labels.lines else {}
        for line, item in enumerate(labels.items):
            if not (item and item.box):
                continue
            details = NO_DETAILS
            if coco:
                entry = json.loads(name_and_annotation(labels.lines[line])[1])
                item, details = with_mask_and_keypoints(item, entry, skeletons)
            elif isinstance(labels, VocLabels):
                details = Details(view=labels.root.children[line].value("pose") or "")
            with_other_fields += any(key != "pose" or not details.view for key in item.others)
            assert item.box
            box = item.box._replace(class_id=self._dataset.classes.id_of(item.name))
            found.append((box, details._replace(marks=item.marks)))
        found.sort(key=lambda pair: pair[1].marks.get(IS_CROWD, False))
        return Objects(Boxes.of([box for box, _ in found]), [each for _, each in found], with_other_fields)

    def _yolo_details(self, box: Box) -> Details:
        if box.outline and box.outline.visibility:
            return Details(skeleton=self._yolo_skeleton(box.class_id, len(box.outline.points)))
        return NO_DETAILS

    def _read_yolo_skeleton(self, class_id: int, count: int) -> Skeleton:
        shape = self._dataset.style.task.keypoints
        if not shape or shape[0] != count:
            return Skeleton(("",) * count)
        names, edges = (self._of_class(key, class_id) for key in ("kpt_names", KPT_EDGES))
        named = Skeleton.of(names[:count], edges).padded(count)
        return named._replace(flip=flip_of(self._dataset), has_flags=shape[1] == 3)

    def _of_class(self, key: str, class_id: int) -> list[Any]:
        """A list in the data.yaml: the class's own, by its id or its name, or one for all classes."""
        stated = self._yaml.get(key)
        if isinstance(stated, dict):
            stated = stated.get(str(class_id)) or stated.get(self._dataset.names.label(class_id))
        return stated if isinstance(stated, list) else []


def flip_of(dataset: Dataset) -> tuple[int, ...]:
    """The `flip_idx` of a dataset of poses, if it has a valid one."""
    shape, stated = dataset.style.task.keypoints, _data_yaml(dataset).get("flip_idx")
    order = [class_in(str(each)) for each in stated] if isinstance(stated, list) else []
    is_valid = shape and len(order) == shape[0] and set(order) == set(range(shape[0]))
    return tuple(each or 0 for each in order) if is_valid else ()


def _data_yaml(dataset: Dataset) -> dict[str, Any]:
    """What the data.yaml of a dataset of poses says of its keypoints. Every scalar is text."""
    from hbb2obb_gui.dataset.names.yaml_file import compose, value_of  # Slow to import.

    for path in dataset.yaml_files if dataset.style.task.keypoints else ():
        with suppress(InputError):  # The names' notices report a broken file.
            if path and path.suffix.lower() in YAML_SUFFIXES:
                document = compose(read_names_text(path, dataset.style.codec)[0], str(path))
                stated = {key: _plain(value_of(document, key), depth) for key, depth in _DEPTHS.items()}
                if any(stated.values()):
                    return stated
    return {}


def _plain(node: Any, depth: int) -> Any:
    """A YAML node as text, lists and dicts. `depth` bounds it, since an alias may hold itself."""
    if node is None or node.id == "scalar":
        return node and node.value
    if not depth:
        return None
    if node.id == "sequence":
        return [_plain(each, depth - 1) for each in node.value]
    return {str(_plain(key, 0)): _plain(value, depth - 1) for key, value in node.value}

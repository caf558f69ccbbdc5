"""Give all the poses of a class one skeleton, whichever dataset or file each came from."""

from collections.abc import Iterable
from dataclasses import replace

from hbb2obb_gui.core.boxes import Box, Boxes, Form
from hbb2obb_gui.dataset.exchange.collection import Collection
from hbb2obb_gui.dataset.exchange.skeletons import Skeleton, rearranged


def with_joined_skeletons(
    collection: Collection, declared: Iterable[tuple[int, Skeleton]] = ()
) -> Collection:
    """`declared` are the skeletons that the sources give their classes, whether or not a box uses them."""
    used = [
        (box.class_id, details.skeleton)
        for item in collection.items
        if any(each.skeleton for each in item.details)
        for box, details in item.detailed_boxes()
        if details.skeleton
    ]
    skeletons: dict[int, Skeleton] = {}
    places: dict[tuple[int, Skeleton], list[int]] = {}
    for class_id, own in dict.fromkeys([*declared, *used]):
        earlier = skeletons.get(class_id, own)
        skeletons[class_id], places[class_id, own] = earlier.joined(own)
        name = collection.names[class_id]
        if len(skeletons[class_id].names) != min(len(earlier.names), len(own.names)):
            collection.notes.add("Classes whose keypoints differ by source, and now have them all", name)
        elif any(earlier.names) != any(own.names):
            collection.notes.add("Classes whose unnamed keypoints are taken to be the named ones", name)

    def placed(box: Box, own: Skeleton | None) -> Box:
        if not (own and box.outline and box.form is Form.POSE):
            return box
        count = len(skeletons[box.class_id].names)
        return box._replace(outline=rearranged(box.outline, places[box.class_id, own], count))

    items = []
    for item in collection.items:
        if any(each.skeleton for each in item.details):
            boxes = [placed(box, details.skeleton) for box, details in item.detailed_boxes()]
            item = replace(item, boxes=Boxes.of(boxes))
        items.append(item)
    return replace(collection, items=items, skeletons=skeletons)

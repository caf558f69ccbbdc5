"""COCO's `iscrowd` marks a region to ignore, but some tools set it for each mask."""

import json

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.dataset.dataset import open_dataset
from tests.exchange.helpers import boxes_of, coco_text, export_dataset, import_dataset
from tests.support import write_files

RUNS = [10 * 300 + 20, *[40, 260] * 29, 40, 360 * 300 + 240]  # The box that `coco_text` gives.
CROWD = {"iscrowd": 1, "segmentation": {"counts": RUNS, "size": [300, 400]}}
BRUSHED = CROWD | {"attributes": {"occluded": False}}
PLAIN = {"iscrowd": 0, "bbox": [100, 100, 30, 30]}


def dataset(root, *annotations, **more):
    document = json.loads(coco_text(["a.jpg"], annotations, [(1, "cat"), (2, "dog")])) | more
    return write_files(root / "data", {"a.jpg": None, "annotations.json": json.dumps(document)})


@pytest.mark.parametrize(
    ("annotations", "more", "regions"),
    [
        ([BRUSHED, BRUSHED], {}, 0),
        ([PLAIN, BRUSHED], {}, 0),
        ([CROWD, CROWD], {}, 0),
        ([CROWD, PLAIN], {}, 1),
        ([PLAIN, CROWD | {"attributes": {"occluded": False, "is_crowd": True}}], {}, 1),
        ([CROWD, BRUSHED], {"iscrowd_marks_regions": True}, 2),
    ],
)
def test_review_import_and_export_agree_on_what_is_a_region(tmp_path, annotations, more, regions):
    root = dataset(tmp_path, *annotations, **more)
    assert len(boxes_of(root)["a.jpg"]) == 2 - regions
    export_dataset(open_dataset(root), "coco", tmp_path / "out")
    written = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert sum(each["iscrowd"] for each in written) == regions
    assert len(boxes_of(tmp_path / "out")["a.jpg"]) == 2 - regions
    assert ("Crowd regions" in str(import_dataset(root, tmp_path / "imported").warnings)) == bool(regions)


@pytest.mark.parametrize("mask", [BRUSHED, CROWD])
def test_masks_stay_objects_once_a_box_is_drawn(tmp_path, mask):
    root = dataset(tmp_path, mask, mask)
    assert ("every annotation as a crowd" in str(open_dataset(root).notices)) == (mask is CROWD)
    with open_review(root, model="none") as review:
        review.set_class(review.boxes("a.jpg")[0], 1)
        review.add("a.jpg", 0, (200, 200, 20, 20))
    assert [name for name, *_ in boxes_of(root)["a.jpg"]] == ["dog", "cat", "cat"]
    assert json.loads((root / "annotations.json").read_text())["annotations"][0]["iscrowd"] == 1


def test_a_region_stays_one_once_the_last_box_has_gone(tmp_path):
    root = dataset(tmp_path, PLAIN, CROWD)
    with open_review(root, model="none") as review:
        review.delete(review.boxes("a.jpg")[0])
    assert boxes_of(root)["a.jpg"] == []

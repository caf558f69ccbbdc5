import json
import shutil

import pytest

from hbb2obb_gui import open_review
from tests.exchange.helpers import coco_text
from tests.support import write_files


@pytest.mark.parametrize(
    ("first", "second", "options", "drawn"),
    [
        ([40, 60, 120, 120], [240, 150, 380, 270], [], [10, 30, 30, 60]),
        ([60, 40, 120, 120], [150, 240, 270, 380], ["--columns", "y1,x1,y2,x2"], [30, 10, 60, 30]),
    ],
)
def test_a_package_is_read_as_its_dataset_though_its_own_boxes_dont_tell(
    tmp_path, run, first, second, options, drawn
):
    text = coco_text(["a.jpg", "b.jpg"], [{"bbox": first}, {"bbox": second, "image_id": 2}])
    root = write_files(tmp_path / "data", {"images/a.jpg": None, "images/b.jpg": None, "labels.json": text})
    run("split", root, "--model", "none", "--among", "ann,bo", "--out", tmp_path / "out", *options)
    package = next(tmp_path.glob("out/*/images/a.jpg")).parents[1]
    with open_review(package) as review:
        assert review.boxes("images/a.jpg")[0].box == (80, 90, 80, 60)
        review.add("images/a.jpg", 0, (20, 45, 20, 30))
    if not options:  # Its label files are collected all the same.
        shutil.rmtree(package / ".hbb2obb-review")
    run("collect", root, package)
    boxes = [each["bbox"] for each in json.loads((root / "labels.json").read_text())["annotations"]]
    assert boxes == [first, second, drawn]

import itertools
import json

import pytest

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.coco.format import Coco
from tests.exchange.helpers import boxes_of, coco_text, import_dataset
from tests.support import write_files

BOX = {"a.jpg": [("cat", 10, 20, 40, 60)]}
WHOLE = json.loads(coco_text(["a.jpg"], [{}]))


@pytest.mark.parametrize("name", ["person_keypoints_default", "stuff_val2017", "captions_and_boxes"])
def test_a_file_with_boxes_is_read_whatever_its_name(tmp_path, name):
    files = {"images/a.jpg": None, f"annotations/{name}.json": json.dumps(WHOLE)}
    root = write_files(tmp_path / "data", files)
    assert boxes_of(root) == BOX
    assert "1 box" in import_dataset(root, tmp_path / "out").summary


@pytest.mark.parametrize(
    ("name", "annotations", "holds_labels"),
    [
        ("texts", [{"id": 1, "image_id": 1, "caption": "a cat"}], False),
        ("things", [{"image_id": 1, "segments_info": [{"category_id": 1, "bbox": [1, 2, 3, 4]}]}], False),
        ("test-dev", None, False),
        ("image_info_default", [], False),
        ("person_keypoints_default", [], True),
    ],
)
def test_a_file_for_a_task_without_boxes_holds_no_labels(tmp_path, name, annotations, holds_labels):
    document = {
        key: value for key, value in (WHOLE | {"annotations": annotations}).items() if value is not None
    }
    (path := tmp_path / f"{name}.json").write_text(json.dumps(document))
    assert Coco().holds_labels(path) == holds_labels


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_the_order_and_size_of_the_keys_do_not_matter(tmp_path, codec):
    parts = WHOLE | {"info": {"notes": "x" * 70_000}, "licenses": ["y" * 70_000]}
    for order in itertools.permutations(parts):
        (path := tmp_path / "all.json").write_text(json.dumps({key: parts[key] for key in order}), codec)
        assert Coco().holds_labels(path), order


@pytest.mark.parametrize("stray", ["var data = ", "[INFO] done\n", "1\n", "```json\n"])
def test_stray_text_is_named_as_the_cause(tmp_path, stray):
    root = write_files(tmp_path / "data", {"a.jpg": None, "all.json": stray + json.dumps(WHOLE)})
    with pytest.raises(InputError, match=r"all\.json has stray text before its first “\{”"):
        import_dataset(root, tmp_path / "out")

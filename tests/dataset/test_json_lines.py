"""Hugging Face's metadata.jsonl, which is edited in place, and Ultralytics' NDJSON, which is imported."""

import json
import random

import pytest

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from tests.dataset.tables import (
    EXPECTED,
    boxes_in,
    check_random_edits,
    contents,
    make,
    review,
)
from tests.exchange.helpers import export_dataset, import_dataset, rows_of
from tests.review.reviewing import act

A, B, C = (f"train/{stem}.png" for stem in "abc")
FILE = "train/metadata.jsonl"
FIRST = {
    "id": [4, 5],
    "area": [800, 2400],
    "bbox": [[30.0, 40.0, 40.0, 20.0], [330.0, 20.0, 60.0, 40.0]],
    "category": [0, 1],
}
SECOND = {"id": [6], "area": [2400], "bbox": [[10.0, 220.0, 40.0, 60.0]], "category": [0]}
CARD = """---
dataset_info:
  features:
  - name: weather
    dtype:
      class_label:
        names: [sun, rain]
  - name: objects
    sequence:
    - name: category
      dtype:
        class_label:
          names:
            '0': cat
            '1': dog
  splits: []
---
"""


def lines(*records, **options):
    return "".join(json.dumps(each, **options) + "\n" for each in records)


def metadata(convert=dict, **options):
    pairs = enumerate([("a.png", FIRST), ("b.png", SECOND)])
    records = ({"image_id": n, "file_name": name, "objects": convert(each)} for n, (name, each) in pairs)
    return lines(*records, **options)


def as_list(objects):
    return [dict(zip(objects, values, strict=True)) for values in zip(*objects.values(), strict=True)]


def by_name(objects):
    return {"bbox": objects["bbox"], "label": [["cat", "dog"][each] for each in objects["category"]]}


def by_corners(objects):
    return objects | {"bbox": [[x, y, x + w, y + h] for x, y, w, h in objects["bbox"]]}


KINDS = {
    "lists": metadata(),
    "objects": metadata(as_list, separators=(",", ":")),
    "names": metadata(by_name).replace("\n", "\r\n").rstrip(),
    "names and ids": metadata(lambda each: each | by_name(each)),
    "corners": metadata(by_corners),
}


def folder(tmp_path, text=KINDS["lists"], **more):
    return make(tmp_path / "data", {FILE: text, "README.md": CARD} | more, (A, B, C))


def after(root, *acts):
    with review(root) as session:
        for each in acts:
            act(session, *each)
        session.save()
    return (root / FILE).read_text().splitlines()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_boxes_and_splits(tmp_path, kind):
    held_out = KINDS[kind].splitlines()[1].replace("b.png", "d.png")
    root = folder(tmp_path, KINDS[kind], **{"validation/d.png": None, "validation/metadata.jsonl": held_out})
    expected = {name: ("train", boxes) for name, boxes in EXPECTED.items()}
    assert contents(root) == expected | {"d.png": ("val", EXPECTED["b.png"])}


@pytest.mark.parametrize("kind", KINDS)
def test_random_edits_read_back_and_undo_to_the_byte(tmp_path, kind):
    check_random_edits(folder(tmp_path, KINDS[kind]), FILE, random.Random(kind), 2)


def test_only_the_changed_line_changes_and_its_lists_stay_parallel(tmp_path):
    text = KINDS["lists"].replace('"b.png"', ' "\\u0062.png"')
    edits = (A, "delete", 0), (A, "move", 0, (360, 40, 20, 10)), (A, "draw", (0, 300, 200, 20, 20))
    first, second = after(folder(tmp_path, text), *edits)
    assert second == text.splitlines()[1]
    boxes = [[350.0, 35.0, 20.0, 10.0], [290.0, 190.0, 20.0, 20.0]]
    objects = {"id": [5, 7], "area": [200, 400], "bbox": boxes, "category": [1, 0]}
    assert first == json.dumps({"image_id": 0, "file_name": "a.png", "objects": objects})


def test_an_emptied_image_keeps_its_lists_and_a_new_one_gets_a_line(tmp_path):
    root = folder(tmp_path)
    _, second, third = map(json.loads, after(root, (B, "delete", 0), (C, "draw", (1, 300, 200, 20, 20))))
    assert second["objects"] == {key: [] for key in SECOND} and boxes_in(root)["b.png"] == []
    objects = {"id": [7], "area": [400], "bbox": [[290, 190, 20, 20]], "category": [1]}
    assert third == {"image_id": 2, "file_name": "c.png", "objects": objects}


def test_a_box_is_not_moved_away_from_its_mask(tmp_path):
    masked = metadata(lambda each: each | {"segmentation": [[[1, 2, 3, 4, 5, 9]]] * len(each["id"])})
    with pytest.raises(InputError, match="has a mask"):
        after(folder(tmp_path, masked), (A, "move", 0, (60, 50, 40, 20)))


def test_a_names_file_goes_before_the_card_and_a_remap_renumbers_the_ids(tmp_path, cli):
    root = folder(tmp_path, **{"classes.txt": "1\n0\n"})
    before = boxes_in(root)
    assert [box[0] for box in before["a.png"]] == ["1", "0"]
    assert cli("remap", root, "--class_map", "0=1,1=0")[0] == 0
    assert boxes_in(root) == before
    assert json.loads((root / FILE).read_text().splitlines()[0])["objects"] == FIRST | {"category": [1, 0]}


def test_a_broken_line_is_named(tmp_path):
    with pytest.raises(InputError, match="line 3, column 2: this is not valid JSON"):
        open_dataset(folder(tmp_path, KINDS["lists"] + "{oops\n")).read_labels(A)


def test_captions_and_a_detectors_results_are_no_labels(tmp_path):
    scored = metadata(lambda each: each | {"score": [0.9, 0.4][: len(each["id"])]})
    for text in (lines({"file_name": "a.png", "text": "a cat"}), scored):
        assert not open_dataset(folder(tmp_path, text)).has_labels


def ndjson(tmp_path, annotations, more="", **stated):
    head = {"type": "dataset", "task": "detect", "class_names": {"0": "dog", "2": "cat"}} | stated
    image = {
        "type": "image",
        "file": "a.png",
        "url": "https://example.invalid/1.png",
        "width": 400,
        "height": 300,
    }
    text = lines(
        head,
        image | {"split": "train", "annotations": annotations},
        image | {"split": "val", "file": "b.png"},
    )
    return make(tmp_path / "data", {"set.ndjson": text + more}, ["images/a.png", "images/b.png"])


def test_ndjson_gives_its_boxes_classes_and_splits(tmp_path):
    root = ndjson(tmp_path, {"boxes": [[2, 0.25, 0.5, 0.1, 0.2], [0, 0.5, "x", 0.1, 0.1]]}, "{oops\n")
    said = "\n".join(import_dataset(root, tmp_path / "out").warnings)
    expected = {"a.png": ("train", [("cat", 80, 120, 120, 180)]), "b.png": ("val", [])}
    assert contents(tmp_path / "out") == expected
    assert open_dataset(tmp_path / "out").names.by_id == {0: "dog", 1: "1", 2: "cat"}
    assert "set.ndjson, line 4" in said and "faulty number, left out: 1 (set.ndjson, line 2)" in said
    export_dataset(open_dataset(tmp_path / "out"), "coco", tmp_path / "coco")
    assert contents(tmp_path / "coco") == expected


@pytest.mark.parametrize(
    ("task", "key", "row", "stated"),
    [
        ("segment", "segments", [2, 0.1, 0.1, 0.5, 0.2, 0.3, 0.6], {}),
        ("obb", "obb", [2, 0.25, 0.2, 0.4, 0.4, 0.325, 0.5, 0.175, 0.3], {}),
        ("pose", "pose", [2, 0.5, 0.5, 0.4, 0.4, 0.4, 0.4, 2, 0, 0, 0], {}),
        (
            "pose",
            "pose",
            [2, 0.5, 0.5, 0.4, 0.4, 0.4, 0.4, 0.6, 0.6],
            {"kpt_shape": [2, 2], "flip_idx": [1, 0]},
        ),
    ],
)
def test_ndjson_keeps_its_shapes(tmp_path, task, key, row, stated):
    import_dataset(ndjson(tmp_path, {key: [row]}, task=task, **stated) / "set.ndjson", tmp_path / "out")
    assert rows_of(tmp_path / "out") == [pytest.approx(row, abs=1e-5)]
    settings = (tmp_path / "out/data.yaml").read_text()
    assert task in settings and all(f"{name}: {value}" in settings for name, value in stated.items())


def test_ndjson_of_missing_images_gives_labels_alone(tmp_path):
    root = ndjson(tmp_path, {"boxes": [row := [2, 0.25, 0.5, 0.1, 0.2]]})
    (root / "images/a.png").unlink()
    import_dataset(root, tmp_path / "out")
    assert rows_of(tmp_path / "out") == [pytest.approx(row)]


def test_ndjson_without_boxes_says_so(tmp_path):
    with pytest.raises(InputError, match="task classify, which has no boxes"):
        import_dataset(ndjson(tmp_path, {"classification": [0]}, task="classify"), tmp_path / "out")

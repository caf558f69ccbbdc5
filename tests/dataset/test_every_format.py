"""In every format that can be edited, a review, an import and an export give the same."""

import json

import pytest

from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.registry import export_formats, per_image_formats, shared_formats
from tests.dataset.tables import EXPECTED, contents
from tests.support import write_files

NAMES = ["dog", "cat"]  # Not the order of the alphabet, nor of the boxes.
SPLITS = {"a.png": "train", "b.png": "val"}


def yolo(image, boxes):
    rows = (f"{NAMES.index(n)} {(a + c) / 2} {(b + d) / 2} {c - a} {d - b}\n" for n, a, b, c, d in boxes)
    return f"labels/{image[0]}.txt", "".join(rows)


def named_rows(image, boxes):
    return f"labels/{image[0]}.txt", "".join("{} {} {} {} {}\n".format(*box) for box in boxes)


def voc(image, boxes):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = (f"<object><name>{{}}</name><bndbox>{edges}</bndbox></object>".format(*box) for box in boxes)
    return f"images/{image[0]}.xml", f"<annotation>{''.join(objects)}</annotation>"


def labelme(image, boxes):
    shapes = [{"label": box[0], "points": [box[1:3], box[3:]], "shape_type": "rectangle"} for box in boxes]
    return f"images/{image[0]}.json", json.dumps({"shapes": shapes, "imagePath": image})


def coco(image, boxes):
    document = {
        "images": [{"id": 1, "file_name": image, "width": 400, "height": 300}],
        "categories": [{"id": 3 + 4 * at, "name": name} for at, name in enumerate(NAMES)],
        "annotations": [
            {"id": at, "image_id": 1, "category_id": 3 + 4 * NAMES.index(n), "bbox": [a, b, c - a, d - b]}
            for at, (n, a, b, c, d) in enumerate(boxes)
        ],
    }
    return "annotations.json", json.dumps(document)


def csv_table(image, boxes):
    rows = (",".join(map(str, (image, *box))) + "\n" for box in boxes)
    return "boxes.csv", "filename,class,xmin,ymin,xmax,ymax\n" + "".join(rows)


def hugging_face(image, boxes):
    objects = [{"category": n, "bbox": [a, b, c - a, d - b]} for n, a, b, c, d in boxes]
    return "images/metadata.jsonl", json.dumps({"file_name": image, "objects": objects})


def mot(image, boxes):
    rows = (f"1,{b},{a},{b},{c - a},{d - b},1,{NAMES.index(n) + 1},1\n" for n, a, b, c, d in boxes)
    return "gt/gt.txt", "".join(rows)


SAMPLES = {f.__name__: f for f in (yolo, named_rows, voc, labelme, coco, csv_table, hugging_face, mot)}


@pytest.mark.parametrize("format", [*per_image_formats(), *shared_formats()], ids=lambda each: each.key)
def test_review_import_and_export_give_the_same_boxes_classes_and_splits(tmp_path, cli, format):
    assert format.key in SAMPLES, "every format that can be edited needs a sample here"
    files = {"classes.txt": "\n".join(NAMES)}
    for image, split in SPLITS.items():
        name, text = SAMPLES[format.key](image, EXPECTED[image])
        files |= {f"{split}/images/{image}": None, f"{split}/{name}": text}
    root = write_files(tmp_path / "data", files)
    keys = sorted(export_formats().keys() - {"mot"})  # That one renames the images.
    commands = [["import"], *(["export", "--format", key] for key in keys)]
    for command, *more in commands:
        assert cli(command, root, *more, "--out", tmp_path / [command, *more][-1])[0] == 0
    for folder in (root, *(tmp_path / each[-1] for each in commands)):
        assert contents(folder) == {image: (SPLITS[image], EXPECTED[image]) for image in SPLITS}, folder.name
        assert open_dataset(folder).names.by_id == dict(enumerate(NAMES)), folder.name

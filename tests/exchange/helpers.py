import json

import numpy as np
import pytest
from PIL import Image

from hbb2obb_gui.core.geometry import to_corners
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.tasks.exchange import exporting, importing
from hbb2obb_gui.tasks.options import ExportOptions, ImportOptions
from tests.support import write_files

EVERYTHING = {"val": 0, "unlabelled": True}  # Each image goes out, in the split that it has.


def export_dataset(dataset, format, out, **options):
    return exporting.export_dataset(dataset, ExportOptions(format=format, out=out, **options), SILENT)


def import_dataset(source, out, **options):
    return importing.import_dataset(ImportOptions(source=source, out=out, **options), SILENT)


def names_in(root, split):
    return sorted(path.name for path in (root / "images" / split).rglob("*") if path.is_file())


def as_ultralytics_loads(root, monkeypatch, task="detect"):
    """The content of data.yaml, and the labels of its training images."""
    pytest.importorskip("ultralytics")
    from ultralytics.data import YOLODataset, utils

    monkeypatch.setattr(utils, "check_font", lambda font: None)  # It would download one.
    data = utils.check_det_dataset(str(root / "data.yaml"), autodownload=False)
    return data, YOLODataset(data["train"], data=data, task=task, augment=False).labels


def boxes_of(root, **options):
    """By image name, its boxes as (class name, x1, y1, x2, y2), or None if unlabelled."""
    dataset, found = open_dataset(root, **options), {}
    for image in dataset.iter_images():
        rows = dataset.read_labels(image).boxes(image_size(dataset.image_path(image))).rows()
        boxes = [(dataset.names.label(row[0]), *to_corners(row[1:]).tolist()) for row in rows]
        found[image.rpartition("/")[2]] = boxes if dataset.label_path(image).exists() else None
    return found


def rows_of(root):
    """The numbers of every label line."""
    files = sorted((root / "labels").rglob("*.txt"))
    return [list(map(float, line.split())) for file in files for line in file.read_text().splitlines()]


def rounded(found):
    return {
        name: boxes and [(box[0], *(round(value, 2) for value in box[1:])) for box in boxes]
        for name, boxes in found.items()
    }


def assert_same_boxes(ours, theirs, tolerance=0.01):
    assert ours.keys() == theirs.keys()
    for name in ours:
        a, b = ours[name], theirs[name]
        assert (a is None) == (b is None), name
        assert [box[0] for box in a or []] == [box[0] for box in b or []], name
        np.testing.assert_allclose(
            [x[1:] for x in a or []], [x[1:] for x in b or []], 0, tolerance, err_msg=name
        )


def supervision_boxes(dataset):
    return {
        path.replace("\\", "/").rpartition("/")[2]: [
            (dataset.classes[class_id], *box)
            for class_id, box in zip(found.class_id, found.xyxy, strict=True)
        ]
        for path, found in dataset.annotations.items()
    }


def pets(root, names="dog\nperson\n", stem="a", labels="0 100 100 40 20\n1 200 150 10 30\n"):
    return write_files(
        root, {"classes.txt": names, f"images/{stem}.jpg": None, f"labels_hbb/{stem}.txt": labels}
    )


def stills(root, count):
    """Unrelated images, 0.jpg and on, with a cat each."""
    files = {f"images/{number}.jpg": None for number in range(count)}
    labels = {f"labels/{number}.txt": "0 .5 .5 .2 .2\n" for number in range(count)}
    return write_files(root, files | labels | {"classes.txt": "cat\ndog\n"})


def coco_text(images, annotations=(), categories=((1, "cat"),)):
    """`images` are names, or entries; `annotations` override a box on the first image."""
    box = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 30, 40]}
    entries = [{"file_name": image} if isinstance(image, str) else image for image in images]
    return json.dumps(
        {
            "images": [{"id": n, "width": 400, "height": 300} | entry for n, entry in enumerate(entries, 1)],
            "annotations": [{"id": n} | box | entry for n, entry in enumerate(annotations, 1)],
            "categories": [{"id": number, "name": name} for number, name in categories],
        }
    )


def voc_text(filename, *objects, size=(400, 300)):
    """An object is (name, xmin, ymin, xmax, ymax), and may end with more XML."""
    body = "".join(
        f"<object><name>{name}</name>{''.join(more)}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, x1, y1, x2, y2, *more in objects
    )
    head = f"<filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n{head}\n{body}</annotation>\n"


def write_turned_image(path, orientation):
    """Stored as 80×48, black but for a white box from (8, 16) to (32, 24)."""
    image, exif = Image.new("RGB", (80, 48)), Image.Exif()
    image.paste("white", (8, 16, 32, 24))
    exif[274] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, exif=exif, quality=95)

"""One rule decides which image a name means."""

import json
import random
import tracemalloc
from pathlib import Path

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from hbb2obb_gui.dataset.image_index import Ambiguous, ImageIndex, NamesByImage, StatedIn
from tests.exchange.helpers import coco_text
from tests.support import snapshot, write_files

ROOT = Path("/data")
STATED_IN = StatedIn(ROOT / "x.json")


def found(index, name, stated_in=None):
    try:
        match = index.find(name, stated_in)
    except Ambiguous as error:
        return set(error.candidates)
    return match and match.image


@pytest.mark.parametrize("seed", range(30))
def test_a_name_means_the_longest_unique_ending(seed):
    choose = random.Random(seed).choice
    images = {
        "/".join(
            [*(choose(names) for names in (["p", "q"], ["a", "b"], ["é", "cam"])), choose("012") + ".jpg"]
        )
        for _ in range(12)
    }
    index = ImageIndex(ROOT, images)
    for image in images:
        parts = image.split("/")
        for name in ("/".join(parts[start:]) for start in range(len(parts))):
            fitting = {each for each in images if f"/{each}".endswith(f"/{name}")}
            expected = image if len(fitting) == 1 else fitting
            spellings = name.upper(), name.replace("/", "\\"), name.replace("é", "e\u0301"), name[:-4]
            for spelling in (name, *spellings):
                assert found(index, spelling) == found(index, spelling, STATED_IN) == expected
        assert found(index, f"C:\\Users\\me\\{image}", STATED_IN) == image
        assert NamesByImage(images, lambda _: index).name_of(image) == image
        # Once the image is missing, no namesake takes its place.
        others = ImageIndex(ROOT, images - {image}, [image.rpartition("/")[0]])
        assert found(others, image) is found(others, image, STATED_IN) is None


def test_only_a_stated_path_may_be_another_machines():
    index = ImageIndex(ROOT, ["images/val/new/0.jpg"])
    assert found(index, "D:\\old\\0.jpg", STATED_IN) == "images/val/new/0.jpg"
    assert found(index, "old/0.txt") is found(index, "train/0.jpg", STATED_IN) is None


def test_the_index_takes_one_string_an_image():
    tracemalloc.start()
    index = ImageIndex(ROOT, (f"images/cam{n % 100}/{n // 100:06}.jpg" for n in range(10_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 10_000 and found(index, "cam7/000042") == "images/cam7/000042.jpg"


IMAGES = ["cam1/0.jpg", "cam2/0.jpg", "cam1/1.jpg", "cam2/2.jpg", "cam2/é.jpg", "t.001.jpg", "a.jpg", "a.png"]
IMAGES = [f"images/{name}" for name in IMAGES]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("C:\\Users\\me\\cam2\\0.jpg", "cam2/0.jpg"),
        ("./JPEGImages/CAM1/0.JPG", "cam1/0.jpg"),
        ("e\u0301.jpg", "cam2/é.jpg"),
        ("t.001", "t.001.jpg"),
        ("https://example.org/cam2/%C3%A9.jpg?token=a/b.c", "cam2/é.jpg"),
        ("/data/local-files/?d=cam1/0.jpg", "cam1/0.jpg"),
        ("a.png", "a.png"),
        ("1.png", "cam1/1.jpg"),
        ("cam1/2.jpg", None),
        ("0.jpg", None),
    ],
)
def test_review_import_predictions_and_restore_agree(cli, tmp_path, name, meant):
    meant = [f"images/{meant}"] if meant else []
    coco = write_files(tmp_path / "coco", dict.fromkeys(IMAGES) | {"x.json": coco_text([name], [{}])})
    dataset = open_dataset(coco)
    reviewed = []
    for image in IMAGES:
        try:
            if len(dataset.read_labels(image).boxes((400, 300))):
                reviewed.append(image)
        except ValueError:  # The image is locked.
            continue
    assert reviewed == meant

    cli("import", coco, "--out", tmp_path / "out")
    copies = snapshot(tmp_path / "out/images").values()
    assert [image for image in IMAGES if (coco / image).read_bytes() in copies] == meant

    yolo = write_files(tmp_path / "yolo", dict.fromkeys(IMAGES))
    result = {"image_id": 99, "file_name": name, "category_id": 0, "bbox": [9, 9, 4, 4], "score": 0.9}
    (tmp_path / "r.json").write_text(json.dumps([result]))
    if meant:
        predictions = open_predictions(tmp_path / "r.json", open_dataset(yolo))
        assert [image for image in IMAGES if predictions.read(image, (400, 300))[0]] == meant
    else:
        with pytest.raises(ValueError, match="None of the predictions"):
            open_predictions(tmp_path / "r.json", open_dataset(yolo))

    (yolo / "images/a.jpg").unlink()  # It would share its label file.
    with open_review(yolo, model="none") as review:
        for image in set(IMAGES) - {"images/a.jpg"}:
            review.add(image, 0, (9, 9, 4, 4))
        review.save()
    cli("restore", yolo, name, "--yes")
    dataset = open_dataset(yolo)
    assert [image for image in dataset.iter_images() if not dataset.label_path(image).exists()] == meant

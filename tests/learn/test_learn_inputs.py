"""From a dataset to the crops that a model is shown."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.geometry import to_corners
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.detector.learn import training_set
from hbb2obb_gui.detector.learn.crops import Crops
from hbb2obb_gui.detector.learn.plan import Scale, choose_scale, tile_for
from hbb2obb_gui.detector.learn.training_set import read_examples
from tests.support import write_files


def examples_of(root, files):
    warnings = []
    examples = read_examples(open_dataset(write_files(root, files)), Progress(notice=warnings.append))
    return examples, "\n".join(warnings)


def test_only_sound_label_files_teach(tmp_path):
    labels = {
        "boxes": "0 100 100 20 20\n1 400 100 40 20\n0 50 50 0 10\n",
        "empty": "",
        "faulty": "0 100 100 20 20\n0 1 2 three 4\n",
        "outside": "0 900 900 20 20\n",
    }
    files = {f"images/{name}.jpg": None for name in (*labels, "unlabelled")} | {"images/broken.jpg": b"junk"}
    examples, warnings = examples_of(tmp_path, files | {f"labels_hbb/{k}.txt": v for k, v in labels.items()})
    assert {
        each.image[7:-4]: None if each.boxes is None else each.boxes.rows().tolist() for each in examples
    } == {
        "boxes": [[0, 100, 100, 20, 20], [1, 390, 100, 20, 20]],
        "empty": [],
        **dict.fromkeys(("faulty", "outside", "unlabelled")),
    }
    for words in ("faulty.txt, line 2", "outside.txt", "broken.jpg", "2 images are not learnt from"):
        assert words in warnings


@pytest.mark.parametrize(("capacity", "kept"), [(10**9, 8), (5.5 * 200 * 150 * 3, 5)])
def test_the_training_set_holds_shrunk_images_up_to_its_capacity(tmp_path, monkeypatch, capacity, kept):
    monkeypatch.setattr(training_set, "CAPACITY", capacity)
    files = {f"images/{number}.png": None for number in range(9)}
    files |= {f"labels/{number}.txt": "7 0.25 0.5 0.1 0.2\n" * (number + 1) for number in range(8)}
    examples, _ = examples_of(tmp_path / "data", files)
    written = training_set.write_training_set(tmp_path, tmp_path / "data", examples, [3, 7], 200, 2, SILENT)
    assert (list(written.fingerprints), len(written.training_set.kept)) == (list(range(8)), kept)
    wanted = sorted(written.training_set.kept)[1:]
    images, boxes = written.training_set.read([*wanted, 8])
    for number, image, rows in zip(wanted, images, boxes, strict=True):
        assert np.array_equal(
            image, training_set.read_image(tmp_path / f"data/images/{number}.png")[::2, ::2]
        )
        assert rows.rows().tolist() == [[1, 50, 75, 20, 30]] * (number + 1)


@given(st.integers(0, 10**6), st.booleans(), st.integers(40, 200), st.integers(40, 200))
def test_a_crops_box_is_where_its_object_went(seed, any_way_up, width, height):
    image = np.zeros((height, width, 3), np.uint8)
    image[10:24, 6:36, 2] = 255
    crops = Crops([image], [Boxes.from_rows([[3.0, 21, 17, 30, 14]])], 64, any_way_up=any_way_up, seed=seed)
    batch = crops.batch(4)
    for number, crop in enumerate(batch.images.astype(int)):
        ys, xs = np.nonzero(crop[..., 2] - crop[..., 0] > 100)
        labels = batch.labels[batch.labels[:, 0] == number]
        if len(labels):
            seen = (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
            assert labels[0, 1] == 3
            assert to_corners(labels[0, 2:] * 64) == pytest.approx(seen, abs=1)
        else:
            assert len(xs) < 0.5 * 30 * 14


def shapes(*sides):
    return Boxes.from_rows(
        np.insert(
            np.array([(number, side, side) for number, side in enumerate(sides) for _ in range(20)]),
            [1, 1],
            0,
            axis=1,
        )
    )


def test_large_objects_are_seen_small_and_whole():
    assert choose_scale(shapes(0.3, 0.8), 4000) == Scale(192, 192)
    assert tile_for(192) is None


def test_small_objects_in_large_frames_are_seen_on_tiles_and_never_enlarged():
    assert choose_scale(shapes(10 / 3840), 3840) == Scale(3840, 160)
    assert tile_for(3840) == 640


def test_one_stray_box_doesnt_set_the_scale():
    assert choose_scale(
        Boxes.joined([shapes(0.1), Boxes.from_rows([(9, 0, 0, 1e-4, 1e-4)])]), 4000
    ) == choose_scale(shapes(0.1), 4000)


def test_a_given_size_is_kept():
    assert choose_scale(shapes(0.1), 4000, imgsz=128) == Scale(128, 128)

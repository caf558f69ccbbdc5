"""Numbers that aren't pixels of the upright image: review, export and import read them alike."""

import json
import shutil

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import to_centres, to_corners
from hbb2obb_gui.core.messages import with_flags
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.placement import Placement
from hbb2obb_gui.dataset.images import read_image
from tests.exchange.helpers import (
    EVERYTHING,
    boxes_of,
    coco_text,
    export_dataset,
    import_dataset,
    voc_text,
    write_turned_image,
)
from tests.support import snapshot, write_files, write_image

TRUE = np.array([[40, 60, 120, 120], [240, 150, 380, 270]])  # Corners, in an image of 400×300.
SIDES = np.array([400, 300] * 2)


def left_top(corners):
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def coco(rows, size=(400, 300), name="a.jpg", **fields):
    image = {"file_name": name, "width": size[0], "height": size[1]}
    return {"labels.json": coco_text([image], [{"bbox": row} | fields for row in np.asarray(rows).tolist()])}


def voc(corners, size=(400, 300), name="a"):
    objects = (("cat", *row) for row in np.asarray(corners).tolist())
    return {f"Annotations/{name}.xml": voc_text(f"{name}.jpg", *objects, size=size)}


def labelme(corners, size=(400, 300)):
    shapes = [{"label": "cat", "points": [r[:2], r[2:]], "shape_type": "rectangle"} for r in corners.tolist()]
    fields = {"shapes": shapes, "imagePath": "a.jpg", "imageWidth": size[0], "imageHeight": size[1]}
    return {"images/a.json": json.dumps(fields, indent=2)}


def make(tmp_path, files, *images):
    return write_files(tmp_path / "data", {f"images/{each}.jpg": None for each in images or "a"} | files)


def corners_of(root, image="a.jpg", **options):
    return np.array([box[1:] for box in boxes_of(root, **options)[image]])


def reviewed(root, image="images/a.jpg", **options):
    with open_review(root, model="none", **options) as review:
        return to_corners(np.array([each.box for each in review.boxes(image)]))


def said(root):
    dataset = open_dataset(root)
    problems = (each for image in dataset.iter_images() for each in dataset.read_labels(image).problems)
    return " ".join(map(with_flags, [*dataset.notices, *problems]))


def assert_read_alike(root, expected, image="a.jpg", **options):
    export_dataset(open_dataset(root, **options), "yolo", root.parent / "exported", **EVERYTHING)
    import_dataset(root, root.parent / "imported", **EVERYTHING, **options)
    np.testing.assert_allclose(corners_of(root, image, **options), expected, atol=0.01)
    for each in ("exported", "imported"):
        np.testing.assert_allclose(corners_of(root.parent / each, image), expected, atol=0.01, err_msg=each)


ODD = {
    "normalised COCO": (coco(left_top(TRUE) / SIDES), "normalised"),
    "normalised VOC": (voc(TRUE / SIDES), "normalised"),
    "normalised labelme": (labelme(TRUE / SIDES), "normalised"),
    "normalised centres": (coco(to_centres(TRUE) / SIDES), "centre and size"),
    "normalised corners": (coco(TRUE / SIDES), "two corners"),
    "corners": (coco(TRUE), "two corners"),
    "corners of larger images": (coco(TRUE * 2, (800, 600)), "two corners"),
    "shrunk COCO": (coco(left_top(TRUE) * 4, (1600, 1200)), "scaled"),
    "shrunk labelme": (labelme(TRUE * 2.5, (1000, 750)), "scaled"),
    "enlarged VOC": (voc(TRUE // 2, (200, 150)), "scaled"),
    "stretched VOC": (voc(TRUE * [3, 2, 3, 2], (1200, 600)), "scaled"),
}


@pytest.mark.parametrize("case", ODD)
def test_the_reading_that_fits_is_taken_and_edits_are_written_in_it(tmp_path, case):
    files, words = ODD[case]
    root = make(tmp_path, files)
    before, drawn = snapshot(root), np.array([[10, 20, 50, 80], [242, 100, 300, 200]])
    assert words in said(root)
    assert_read_alike(root, TRUE)
    with open_review(root, model="none") as review:
        review.add("images/a.jpg", 0, to_centres(drawn[0]).tolist())
        review.move(review.boxes("images/a.jpg")[1], to_centres(drawn[1]).tolist())
        review.save()
        shutil.copytree(root, tmp_path / "edited")
        assert review.undo() and review.undo()
    assert snapshot(root) == before
    np.testing.assert_allclose(reviewed(tmp_path / "edited"), [TRUE[0], *drawn[::-1]], atol=0.01)


@pytest.mark.parametrize(
    "rows",
    [
        [[380, 280, 40, 40]],
        [[50, 40, 360, 270]],
        [[10, 10, 20, 20], [390, 100, 60, 30], [100, 290, 30, 60]],
        [[1, 1, 1, 1], [0, 0, 2, 2]],
        [[0, 0, 0.5, 0.4]],
        [[0.2, 0.3, 0.5, 0.5], [100, 100, 3, 2]],
    ],
)
def test_boxes_over_the_edge_and_tiny_ones_change_nothing(tmp_path, rows):
    root = make(tmp_path, coco(rows))
    np.testing.assert_allclose(left_top(corners_of(root)), rows, atol=1e-9)
    assert "are read as" not in said(root)


def test_random_datasets_are_read_in_their_own_form(tmp_path):
    root, random = make(tmp_path, {}), np.random.default_rng(0)
    for turn in range(24):
        true = np.sort(random.uniform(0, 1, (40, 2, 2)), axis=1).reshape(-1, 4) * SIDES
        true[0, 2] = 400 + 30 * (turn % 3 == 0)
        numbers = (left_top, np.array, to_centres)[turn % 3](true) / (SIDES if turn % 2 else 1)
        write_files(root, coco(numbers))
        np.testing.assert_allclose(corners_of(root), true, atol=1e-6, err_msg=str(turn))


def test_where_two_readings_fit_the_columns_are_asked_for_and_remembered(tmp_path):
    root = make(tmp_path, coco([[0.5, 0.5, 0.8, 0.6]]))
    for job in (lambda: reviewed(root), lambda: import_dataset(root, tmp_path / "out")):
        with pytest.raises(InputError) as caught:
            job()
        assert "--columns x1,y1,x2,y2 or --columns xc,yc,w,h" in with_flags(caught.value.message)
    np.testing.assert_allclose(reviewed(root, columns="xc,yc,w,h"), [[40, 60, 360, 240]])
    np.testing.assert_allclose(reviewed(root), [[40, 60, 360, 240]])
    write_files(root, {"other/a.txt": "0 100 100 20 20\n"})
    np.testing.assert_allclose(reviewed(root, hbb_dir=root / "other"), [[90, 90, 110, 110]])


def test_stated_columns_may_have_y_first(tmp_path):
    root = make(tmp_path, coco(TRUE[:, [1, 0, 3, 2]]))
    assert_read_alike(root, TRUE, columns=Columns.of("y1,x1,y2,x2"))
    with open_review(root, model="none", columns="y1,x1,y2,x2") as review:
        review.add("images/a.jpg", 0, (20, 50, 20, 40))
    assert json.loads((root / "labels.json").read_text())["annotations"][-1]["bbox"] == [30, 10, 70, 30]


@pytest.mark.parametrize("files", [coco(left_top(TRUE) / SIDES), coco(left_top(TRUE), (800, 600))])
def test_stated_pixels_are_taken_as_written(tmp_path, files):
    root = make(tmp_path, files)
    written = [each["bbox"] for each in json.loads(files["labels.json"])["annotations"]]
    np.testing.assert_allclose(left_top(reviewed(root, units="pixels")), written, atol=0.01)
    assert not np.allclose(left_top(reviewed(root)), written, atol=0.01)


@pytest.mark.parametrize("files", [coco(TRUE), voc(TRUE * [3, 2, 3, 2], (1200, 600))])
def test_the_reading_outlasts_the_box_that_told(tmp_path, files):
    root = make(tmp_path, files)
    with open_review(root, model="none") as review:
        review.delete(review.boxes("images/a.jpg")[1])
    np.testing.assert_allclose(reviewed(root), TRUE[:1])


def test_so_does_that_of_one_image_outside_the_sample(tmp_path):
    files = {name: text for n in range(70) for name, text in voc(TRUE, name=f"{n:02}").items()}
    root = write_files(tmp_path / "data", files | voc(TRUE * [3, 2, 3, 2], (1200, 600), "69"))
    image = write_image(tmp_path / "one.jpg").read_bytes()
    write_files(root, {f"images/{n:02}.jpg": image for n in range(70)})
    with open_review(root, model="none") as review:
        review.delete(review.boxes("images/69.jpg")[1])
    np.testing.assert_allclose(reviewed(root, "images/69.jpg"), TRUE[:1])


@pytest.mark.parametrize("train", [TRUE, left_top(TRUE) / SIDES])
def test_a_split_is_read_as_in_its_whole_dataset(tmp_path, train):
    """Its own box fits either way. It follows a training file of corners, and not a normalised one."""
    val = coco(TRUE[:1] if train is TRUE else left_top(TRUE[:1]), name="b.jpg")
    files = {"annotations/train.json": coco(train)["labels.json"], "annotations/val.json": val["labels.json"]}
    root = make(tmp_path, files, "train/a", "val/b")
    np.testing.assert_allclose(corners_of(root / "images/val", "b.jpg"), TRUE[:1])
    np.testing.assert_allclose(corners_of(root), TRUE)
    assert_read_alike(root, TRUE[:1], "b.jpg")


def test_pixels_beside_normalised_boxes_stay_pixels(tmp_path):
    files = voc([TRUE[0] / SIDES, TRUE[1]]) | voc(TRUE / SIDES, name="b") | voc(TRUE, name="c")
    root = make(tmp_path, files, *"abcd")
    assert_read_alike(root, TRUE)
    with open_review(root, model="none") as review:
        for name in "cd":
            review.add(f"images/{name}.jpg", 0, (20, 45, 20, 30))
    assert "<xmin>10<" in (root / "Annotations/c.xml").read_text()
    assert "<xmin>0.025<" in (root / "Annotations/d.xml").read_text()


def test_boxes_that_shrank_with_their_images_are_not_scaled_again(tmp_path):
    files = {name: text for n in range(10) for name, text in voc(TRUE + n, (1600, 1200), str(n)).items()}
    root = make(tmp_path, files, *"0123456789")
    assert_read_alike(root, TRUE, "0.jpg")
    assert "Check that the boxes fit" in said(root)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_drawn_without_the_exif_orientation_are_turned(tmp_path, orientation):
    """Only an image on its side tells that the tool ignored it, and then that goes for all."""
    box, root = [[8, 16, 32, 24]], tmp_path / "data"
    write_files(root, voc(box, (80, 48)) | voc(box, (80, 48), "b"))
    write_turned_image(root / "images/a.jpg", orientation)
    write_turned_image(root / "images/b.jpg", 6)
    ys, xs = np.nonzero(read_image(root / "images/a.jpg")[..., 0] > 128)
    white = np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
    assert_read_alike(root, [white])
    with open_review(root, model="none") as review:
        review.add("images/a.jpg", 0, to_centres(white).tolist())
    assert (root / "Annotations/a.xml").read_text().count("<xmin>8</xmin><ymin>16</ymin><xmax>32<") == 2


@pytest.mark.parametrize(
    ("orientation", "size", "box"),
    [(3, (80, 48), [8, 16, 32, 24]), (6, (48, 80), [8, 16, 32, 24]), (6, (80, 48), [8, 56, 32, 76])],
)
def test_boxes_drawn_upright_are_not_turned(tmp_path, orientation, size, box):
    root = write_files(tmp_path / "data", voc([box], size))
    write_turned_image(root / "images/a.jpg", orientation)
    assert_read_alike(root, [box])


def test_a_placement_is_undone_by_its_inverse():
    points = np.random.default_rng(0).uniform(0, 500, (20, 2))
    for orientation in range(1, 9):
        placement = Placement((640, 480), (90, 200), orientation)
        np.testing.assert_allclose(placement.inverse.points(placement.points(points)), points)


def test_masks_and_keypoints_are_scaled_and_move_with_their_box(tmp_path):
    parts = {
        "segmentation": [[80, 120, 240, 120, 160, 240]],
        "keypoints": [160, 160, 2, 0, 0, 0],
        "area": 9600,
    }
    root = make(tmp_path, coco([[80, 120, 160, 120]], (800, 600), **parts))
    with open_review(root, model="none") as review:
        review.move(review.boxes("images/a.jpg")[0], (90, 95, 80, 60))
    export_dataset(open_dataset(root), "coco", tmp_path / "out")
    (entry,) = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert (entry["bbox"], entry["area"]) == ([50, 65, 80, 60], 2400)
    assert entry["segmentation"] == [[50, 65, 130, 65, 90, 125]]
    assert entry["keypoints"] == [90, 85, 2, 0, 0, 0]


@pytest.mark.parametrize("sides", [(1, 1), (400, 300)])
def test_a_normalised_box_has_its_mask_in_either_units_and_is_not_moved_without_it(tmp_path, sides):
    ring = np.array([[40, 60], [120, 60], [80, 120]])
    root = make(tmp_path, coco(left_top(TRUE[:1]) / SIDES, segmentation=[(ring / sides).ravel().tolist()]))
    export_dataset(open_dataset(root), "coco", tmp_path / "out")
    (entry,) = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert (entry["segmentation"], entry["area"]) == ([ring.ravel().tolist()], 2400)
    with open_review(root, model="none") as review, pytest.raises(ValueError, match="wouldn't follow"):
        review.move(review.boxes("images/a.jpg")[0], (90, 95, 80, 60))


def test_a_normalised_box_over_the_whole_image_is_not_taken_for_whole_pixels(tmp_path):
    root = make(tmp_path, coco([[0.1, 0.2, 0.2, 0.2]]))
    write_files(
        root, {"labels.json": coco_text(["a.jpg"], [{"bbox": [0.1, 0.2, 0.2, 0.2]}, {"bbox": [0, 0, 1, 1]}])}
    )
    with open_review(root, model="none") as review:
        review.add("images/a.jpg", 0, (20, 45, 21, 30))
        review.move(review.boxes("images/a.jpg")[1], (200, 150, 397, 299))
    np.testing.assert_allclose(reviewed(root)[1:], [[1.5, 0.5, 398.5, 299.5], [9.5, 30, 30.5, 60]], atol=0.01)


def test_edits_stay_in_place_when_another_program_scales_the_file(tmp_path):
    root = make(tmp_path, labelme(TRUE * 2.0, (800, 600)))
    with open_review(root, model="none") as review:
        review.move(review.boxes("images/a.jpg")[0], (50, 50, 20, 20))
        review.add("images/a.jpg", 0, (100, 200, 40, 20))
        write_files(root, labelme(TRUE * 1.0))
    np.testing.assert_allclose(reviewed(root), [[40, 40, 60, 60], TRUE[1], [80, 190, 120, 210]])


def test_a_turned_and_shrunk_image(tmp_path):
    root = write_files(tmp_path / "data", voc([[80, 160, 320, 240]], (800, 480)))
    write_turned_image(root / "images/a.jpg", 6)
    assert_read_alike(root, [[24, 8, 32, 32]])


def test_a_merge_reads_each_dataset_in_its_own_way(tmp_path, cli):
    first, second = (
        make(tmp_path / "1", voc(TRUE / SIDES)),
        make(tmp_path / "2", coco([[0.5, 0.5, 0.8, 0.6]])),
    )
    line = "merge", first, second, "--prefix", "--val", 0, "--out", tmp_path / "out"
    status, _, err = cli(*line)
    assert status == 2 and "give it once when you review" in err
    reviewed(second, columns="xc,yc,w,h")
    assert cli(*line)[0] == 0
    found = [corners_of(tmp_path / "out", f"data-{n}_a.jpg") for n in "12"]
    np.testing.assert_allclose(np.vstack(found), [*TRUE, [40, 60, 360, 240]], atol=0.01)


@pytest.mark.parametrize(
    ("bbox", "units", "resized"),
    [([0.1, 0.2, 0.2, 0.2], SIDES, [0.1, 0.2, 0.21, 0.2]), ([40, 60, 120, 120], 1, [40, 60, 124, 120])],
)
def test_the_area_and_a_mask_of_corners_follow_a_small_resize(tmp_path, bbox, units, resized):
    def ring(right):
        return [(np.array([[40, 60, right, 60], [right, 120, 40, 120]]) / units).ravel().tolist()]

    root = make(tmp_path, coco([bbox], area=4800, segmentation=ring(120)))
    with open_review(root, model="none", columns="x1,y1,x2,y2" if bbox[0] > 1 else None) as review:
        review.move(review.boxes("images/a.jpg")[0], (82, 90, 84, 60))
    (entry,) = json.loads((root / "labels.json").read_text())["annotations"]
    assert (entry["bbox"], entry["area"], entry["segmentation"]) == (resized, 5040, ring(124))

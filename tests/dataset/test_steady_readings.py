"""Wrong stated sizes, stray boxes, edits, renames and upgrades leave every box in its place."""

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.geometry import to_centres
from tests.dataset.test_readings import (
    SIDES,
    TRUE,
    assert_read_alike,
    coco,
    corners_of,
    left_top,
    make,
    reviewed,
    said,
    voc,
)
from tests.store.releases import python_of
from tests.support import write_files

NAMES = "abcdefghij"
DRAWN = np.array([11, 23, 57, 89])


def among_others(tmp_path, odd, corners=TRUE, size=(400, 300)):
    """Ten images, of which the first has the `odd` file."""
    others = {name: text for each in NAMES for name, text in voc(corners, size, each).items()}
    return make(tmp_path, others | odd, *NAMES)


@pytest.mark.parametrize("size", [(0, 0), (1, 1), (399, 299), (400, 301), (100, 75), (1600, 1200)])
def test_one_wrong_size_among_right_ones_moves_no_box(tmp_path, size):
    assert_read_alike(among_others(tmp_path, voc(TRUE, size)), TRUE)


@pytest.mark.parametrize("size", [(0, 0), (1, 1), (399, 299), (4, 3), (1600, 1200)])
def test_nor_does_it_move_an_images_first_box(tmp_path, size):
    root = among_others(tmp_path, voc([], size))
    with open_review(root, model="none") as review:
        review.add("images/a.jpg", 0, to_centres(DRAWN).tolist())
    assert "<xmin>11</xmin>" in (root / "Annotations/a.xml").read_text()
    np.testing.assert_allclose(reviewed(root), [DRAWN])


@pytest.mark.parametrize("scale", [0.5, 4])
def test_one_resized_image_among_others_has_its_boxes_scaled(tmp_path, scale):
    root = among_others(tmp_path, voc(TRUE * scale, (int(400 * scale), int(300 * scale))))
    assert_read_alike(root, TRUE)


def test_a_thumbnails_size_among_shrunk_images_throws_no_box_out(tmp_path):
    root = among_others(tmp_path, voc(TRUE, (100, 75)), TRUE * 2, (800, 600))
    np.testing.assert_allclose([corners_of(root), corners_of(root, "b.jpg")], [TRUE, TRUE])


def test_boxes_drawn_in_stated_pixels_stay_where_they_were_drawn(tmp_path):
    root = make(tmp_path, voc(TRUE, (800, 600)))
    with open_review(root, model="none", units="pixels") as review:
        review.add("images/a.jpg", 0, to_centres(DRAWN).tolist())
    np.testing.assert_allclose(reviewed(root), [*TRUE, DRAWN])


@pytest.mark.parametrize("ending", ["review.close()", "import os; os._exit(0)"])
def test_boxes_that_were_corrected_in_release_1_1_are_not_scaled(tmp_path, ending):
    """A new class for a box says nothing of its place."""
    files = voc(TRUE * 2, (800, 600)) | voc(TRUE * 2, (800, 600), "b") | voc(TRUE * 2, (800, 600), "c")
    root = make(tmp_path, files | {"classes.txt": "cat\ndog\n"}, *"abc")
    script = f"""
from hbb2obb_gui import open_review
review = open_review({str(root)!r}, model="none")
review.set_class(review.boxes("images/b.jpg")[0], 1)
for number, place in enumerate({to_centres(TRUE).tolist()}):
    review.move(review.boxes("images/a.jpg")[number], place)
{ending}
"""
    python_of("02695b6", tmp_path)("-c", script)
    for name in "abca":
        np.testing.assert_allclose(reviewed(root, f"images/{name}.jpg"), TRUE, err_msg=name)


def test_stated_columns_and_the_reading_follow_a_renamed_folder(tmp_path):
    row = "0 " + " ".join(map(str, TRUE[0, [1, 0, 3, 2]])) + "\n"
    root = make(tmp_path, {"first/a.txt": row, "labels/a.txt": "0 .5 .5 .1 .1\n"})
    with open_review(root, model="none", hbb_dir=root / "first", columns="class,y1,x1,y2,x2") as review:
        review.add("images/a.jpg", 0, to_centres(DRAWN).tolist())
    (root / "first").rename(root / "second")
    np.testing.assert_allclose(reviewed(root, hbb_dir=root / "second"), [TRUE[0], DRAWN])


def test_a_few_boxes_over_one_edge_change_no_format(tmp_path):
    """They would all fit if they were shifted by half their size."""
    inside = np.array([[150, 100, 190, 160]] * 90)
    left, right = (np.array([[x, 100, x + 60, 160]] * 10) for x in (-20, 360))
    rows = "".join(f"0 {x} {y} {w} {h}\n" for x, y, w, h in to_centres(np.vstack([inside, left])) / SIDES)
    for name, files, strays in (
        ("yolo", {"labels/a.txt": rows}, left),
        ("coco", coco(left_top(np.vstack([inside, right]))), right),
    ):
        root = make(tmp_path / name, files)
        np.testing.assert_allclose(corners_of(root)[90:], strays, atol=0.01)
        assert "are read as" not in said(root)


def test_boxes_that_are_drawn_over_every_edge_get_no_notice(tmp_path):
    corners = np.array(
        [[-20, 50, 60, 200], [340, 50, 420, 200], [100, 200, 160, 330], [150, 50, 200, 99]] * 5
    )
    root = write_files(make(tmp_path, {}), coco(left_top(corners)))
    assert said(root) == ""


@pytest.mark.parametrize("seed", range(6))
def test_tiny_objects_and_those_that_fill_their_image_are_read_as_they_are(tmp_path, seed):
    random = np.random.default_rng(seed)
    tiny = np.hstack([random.integers(10, 290, (8, 2)), random.integers(1, 3, (8, 2))])
    large = random.integers((188, 138, 391, 291), (212, 162, 400, 300), (8, 4))
    for name, bounds in (("tiny", tiny), ("large", large)):
        rows = "".join(f"{n % 3} {x} {y} {w} {h}\n" for n, (x, y, w, h) in enumerate(bounds))
        root = make(tmp_path / name, {"labels/a.txt": rows})
        np.testing.assert_allclose(to_centres(corners_of(root)), bounds)
        assert said(root) == ""


def test_a_keypoint_in_a_large_box_makes_no_triangle(tmp_path):
    rows = np.array(
        [[0.7, 0.3, 0.4, 0.5, 0.6, 0.15], [0.3, 0.7, 0.5, 0.4, 0.15, 0.6], [0.7, 0.6, 0.4, 0.6, 0.6, 0.4]]
    )
    root = make(tmp_path, {"labels/a.txt": "".join(f"0 {' '.join(map(str, row))}\n" for row in rows)})
    np.testing.assert_allclose(to_centres(corners_of(root)), rows[:, :4] * SIDES)

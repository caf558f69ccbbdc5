import cv2
import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import iou, to_corners
from hbb2obb_gui.core.paths import bundled
from hbb2obb_gui.findings.checks import compare
from hbb2obb_gui.findings.context import Rules
from hbb2obb_gui.findings.kinds import CONFLICT, DUPLICATE, EXTRA, MISPLACED, MISSED
from hbb2obb_gui.tasks.demo import ORIENTED_LABELS, TIPS, demo_request
from scripts.demo.dataset import make_demo_dataset, scene_name, write_rows
from scripts.demo.scenes import SCENE_SIZE, make_scene
from scripts.demo.tour import write_tour
from tests.support import NEEDS_TORCH, image_of, snapshot


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return make_demo_dataset(tmp_path_factory.mktemp("demo"))


def findings(demo, name, detections):
    """The findings that an image shows: the planted errors among them, and the number of others."""
    boxes = np.loadtxt((demo.root / "labels_hbb" / name).with_suffix(".txt"))
    found = compare([image_of(boxes, detections, SCENE_SIZE)], Rules())
    shown = list(zip(found.kind[~found.weak], found.subjects.corners[~found.weak], strict=True))
    planted = [
        error
        for error in demo.planted
        if error.image == name
        and any(kind == error.kind and iou(box, to_corners(error.box[1:])) > 0.7 for kind, box in shown)
    ]
    return planted, len(shown) - len(planted)


def test_it_is_in_hbb2obbs_layout_and_starts_with_every_kind(demo):
    images = sorted((demo.root / "images").iterdir())
    assert len(images) == 8
    assert sorted(path.stem for path in (demo.root / "labels_hbb").iterdir()) == [i.stem for i in images]
    assert (demo.root / "classes.yaml").read_text() == "0: Car\n1: Bus\n2: Truck\n3: Motorcycle\n"
    first = {error.kind for error in demo.planted if error.image == images[0].name}
    assert first == {EXTRA, CONFLICT, MISPLACED, DUPLICATE, MISSED}


def test_a_perfect_detector_finds_the_planted_errors_alone(demo):
    for index in range(3):
        name, truth = f"junction_{index + 1:02}.jpg", make_scene(np.random.default_rng([0, index])).boxes
        planted, others = findings(demo, name, np.insert(truth, 5, 0.9, axis=1))
        assert (planted, others) == ([error for error in demo.planted if error.image == name], 0)


@NEEDS_TORCH
def test_the_shipped_model_finds_the_planted_errors_and_little_else(demo):
    from hbb2obb_gui.detector import detect_hbb

    shipped = bundled("resources/demo/images")
    results = [
        findings(
            demo, path.name, detect_hbb(cv2.imread(str(shipped / path.name)), str(demo.weights), demo.imgsz)
        )
        for path in sorted((demo.root / "images").iterdir())
    ]
    assert [error for planted, _ in results for error in planted] == demo.planted
    assert results[0][1] == 0
    assert sum(others for _, others in results) <= 2


def test_the_weights_are_small_and_name_no_folder(demo):
    content = demo.weights.read_bytes()
    assert len(content) < 2_000_000
    assert not any(folder in content for folder in (b"/home/", b"/tmp/", b"/work/", b"site-packages"))


def test_the_seed_decides_the_dataset(demo, tmp_path):
    same, other = (snapshot(make_demo_dataset(tmp_path / str(seed), 1, seed).root) for seed in (0, 1))
    assert same.items() <= snapshot(demo.root).items()
    assert other["images/junction_01.jpg"] != same["images/junction_01.jpg"]


def test_it_never_writes_over_a_dataset(demo):
    before = snapshot(demo.root)
    with pytest.raises(InputError, match="empty folder"):
        make_demo_dataset(demo.root, seed=1)
    assert snapshot(demo.root) == before


def test_the_shipped_scenes_are_what_the_painter_makes(tmp_path):
    made, shipped = snapshot(write_tour(tmp_path).root), snapshot(bundled("resources/demo"))
    assert made.keys() == shipped.keys() and sum(map(len, shipped.values())) < 1_800_000
    for name, content in made.items():
        if name.endswith(".jpg"):  # Another release of OpenCV may round differently.
            ours, theirs = (
                cv2.imdecode(np.frombuffer(each, np.uint8), 1) for each in (content, shipped[name])
            )
            assert cv2.absdiff(ours, theirs).mean() < 2
        else:
            assert content == shipped[name]


def test_the_tour_shows_what_its_tips_say(demo, tmp_path):
    root = demo_request().data
    assert TIPS.keys() == {path.stem for path in (root / "images").iterdir()}
    (tmp_path / "truth").mkdir()
    for index, scene in enumerate(demo.scenes):
        write_rows(tmp_path / f"truth/{scene_name(index)}.txt", np.insert(scene.boxes, 5, 0.9, axis=1))
    with open_review(root, predictions=tmp_path / "truth") as review:
        matched = [each for each in review.boxes("images/junction_02.jpg") if each.kind == "matched"]
        excess = sorted(np.prod(each.box[2:]) / np.prod(each.detected_box[2:]) for each in matched)
        assert excess[-2:] == pytest.approx([1, 1.75], abs=0.02)
        dispute, *_ = review.findings("images/junction_04.jpg")
        assert dispute.reason == "script A: Truck; script B: no box"
        view = review._view(dispute.image).at_target(dispute)
        assert view.matches and not view.matches_to_take
    with open_review(root, hbb_dir=ORIENTED_LABELS, predictions=tmp_path / "truth") as review:
        assert {(each.kind, len(each.points)) for each in review.boxes("images/junction_07.jpg")} == {
            ("matched", 4)
        }

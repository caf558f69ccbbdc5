import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.detector import apply_class_map, merge_detections, parse_class_map, save_hbb_annotations
from hbb2obb_gui.detector.settings import DetectorSettings, parse_model_kwargs


def random_rows(rng, count):
    return np.column_stack(
        [rng.integers(0, 3, count), rng.uniform(0, 150, (count, 2)), rng.uniform(15, 50, (count, 2))]
    )


@given(st.integers(0, 1 << 30), st.integers(0, 150), st.integers(0, 150), st.sampled_from([0.01, 0.3, 0.5]))
def test_merging_gives_hbb2obbs_report(seed, boxes, detections, threshold):
    oracle = pytest.importorskip("hbb2obb.detector")
    rng = np.random.default_rng(seed)
    manual = random_rows(rng, boxes)
    detected = np.column_stack([random_rows(rng, detections), rng.random(detections)])
    ours, theirs = (
        merge(manual, detected, threshold) for merge in (merge_detections, oracle.merge_detections)
    )
    assert vars(ours) | {"scores": ours.scores.tolist()} == vars(theirs) | {"scores": theirs.scores.tolist()}
    assert all(
        type(index) is int for index in sum(ours.conflicts, (*ours.matched, *ours.missed, *ours.extra))
    )


def test_the_threshold_is_inclusive_but_disjoint_boxes_never_match():
    box = [[0, 10, 10, 10, 10]]
    assert merge_detections(box, [[0, 10, 10, 10, 20, 0.7]], 0.5).scores.tolist() == [0.7]
    report = merge_detections(box, [[0, 20, 10, 10, 10, 0.7]], 0)
    assert (report.matched, report.missed, report.extra) == ([], [0], [0])


def test_rows_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match=r"detected must be \(N, 6\)"):
        merge_detections(np.ones((1, 5)), np.ones((1, 5)))


@given(seed=st.integers(0, 999), precision=st.integers(0, 8), normalize=st.booleans(), scored=st.booleans())
def test_saving_gives_hbb2obbs_bytes(tmp_path, seed, precision, normalize, scored):
    oracle = pytest.importorskip("hbb2obb.detector")
    rng = np.random.default_rng(seed)
    rows = np.column_stack([random_rows(rng, seed % 5), np.ones(seed % 5)]).round(seed % 4)
    rows[:1, 1:3] = 100, -0.001
    choices = (rng.random(len(rows)) if scored else None, precision, normalize, (640, 480))
    ours = save_hbb_annotations(rows, None, tmp_path / "a" / "images" / "t.1.jpg", *choices)
    theirs = oracle.save_hbb_annotations(rows, None, tmp_path / "b" / "images" / "t.1.jpg", *choices)
    assert ours == tmp_path / "a" / "labels_hbb" / "t.1.txt"
    assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("choices", [{"normalize": True}, {"scores": [0.5, 0.5]}])
def test_a_refused_save_leaves_the_old_file(tmp_path, choices):
    (tmp_path / "a.txt").write_text("old", newline="")
    with pytest.raises(ValueError, match="needs"):
        save_hbb_annotations([[0, 1, 2, 3, 4]], tmp_path, "a.jpg", **choices)
    assert (tmp_path / "a.txt").read_text() == "old"


def test_a_class_map_renumbers_and_drops_without_touching_its_input():
    rows = np.array([[2.0, 1], [0, 2], [7, 3]])
    assert apply_class_map(rows, parse_class_map("2=0, 0 = 2")).tolist() == [[0, 1], [2, 2]]
    assert rows[:, 0].tolist() == [2, 0, 7]
    assert apply_class_map(rows, parse_class_map("")) is rows
    assert apply_class_map(rows, {9: 0}).shape == (0, 2)


@pytest.mark.parametrize("spec", ["2", "2=0,5", "car=0", "1=2=3", "1=-1", "1=0,1=2"])
def test_a_bad_class_map_is_refused(spec):
    with pytest.raises(ValueError, match="class map"):
        parse_class_map(spec)


@pytest.mark.parametrize("text", ["", "a=true,b=None", "classes=[0,2], iou=0.5", "n='a,b',d=cuda:0,s=(1,2)"])
def test_model_kwargs_are_read_as_hbb2obb_reads_them(text):
    assert parse_model_kwargs(text) == pytest.importorskip("hbb2obb.utils").process_ultralytics_kwargs(text)


@given(st.text("a1=,[]'{}: ", max_size=12))
def test_model_kwargs_are_parsed_or_refused(text):
    try:
        assert all(key.isidentifier() for key in parse_model_kwargs(text))
    except InputError as error:
        assert "model_kwargs" in str(error)


def test_geotrax_keeps_its_settings_once_its_file_is_remembered():
    remembered = DetectorSettings("/cache/models/geotrax_hbb_yolov8s_1920_v1.pt")
    assert remembered.options() == DetectorSettings().options()
    assert (remembered.effective_imgsz, remembered.effective_classes) == (1920, (0, 1, 2, 3))
    other = DetectorSettings("best.pt", model_kwargs={"classes": 2, "max_det": 7})
    assert (other.effective_imgsz, other.effective_classes, other.detection_limit) == (640, (2,), 7)


@pytest.mark.parametrize(
    "choice",
    [{"imgsz": 0}, {"iou": 2}, {"max_det": 0}, {"tile": 3}, {"tile_overlap": 1}, {"runtime": "jax"}],
)
def test_unusable_settings_name_their_option(choice):
    with pytest.raises(InputError, match=f"^`{next(iter(choice))}`: "):
        DetectorSettings(**choice).options()

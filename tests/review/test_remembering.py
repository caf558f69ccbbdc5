import shutil
from dataclasses import replace

import pytest

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.paths import bundled
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.findings.kinds import EXTRA
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.review.scan import detect_missing
from tests.review.reviewing import A, B, act, launch, waiting
from tests.support import NEEDS_TORCH, make_link, stored_setting, write_files, write_image


def settings_of(root, notices=None, **options):
    with begin_review(Request(root, **options), ([] if notices is None else notices).append) as session:
        return session.settings


def test_settings_and_decisions_move_with_the_dataset(root, tmp_path):
    make_link(tmp_path / "link", root)
    with launch(tmp_path / "link", conf=0.65, merge_iou=0.4, class_map={0: 0, 1: 2}) as session:
        act(session, A, "reject", EXTRA)
    moved = root.rename(tmp_path / "moved")
    with launch(moved, predictions=None) as session:
        settings = session.settings
        assert (settings.conf, settings.merge_iou, settings.class_map) == (0.65, 0.4, {0: 0, 1: 2})
        assert (settings.predictions, "extra" in waiting(session)) == (str(moved.resolve() / "found"), False)
    assert settings_of(moved, class_map={}).class_map is None
    assert settings_of(moved, predictions=tmp_path).class_map is None


def test_a_label_folder_named_from_the_root_is_remembered(root):
    (root / "labels_hbb").rename(root / "mine")
    launch(root, hbb_dir=(root / "mine").relative_to(root)).close()
    with launch(root) as session:
        assert len(session.comparer.compare(A).document.boxes) == 6


def test_classes_of_predictions_meet_the_datasets_by_name(root):
    files = {"found/classes.txt": "person\nbus\n", "found/b.txt": "0 9 9 9 9 0.9\n1 99 99 9 9 0.9\n"}
    with launch(write_files(root, files)) as session:
        assert session.comparer.compare(B).subjects.rows().tolist() == [[1, 99, 99, 9, 9]]
        assert "by name: Car, Van." in session.comparer.classes.unmatched_notice
        assert waiting(session) == ["extra", "duplicate"]


def test_a_model_and_predictions_exclude_each_other(root):
    with pytest.raises(InputError, match="only one"):
        settings_of(root, predictions=root / "found", detector={"model": "yolo11s"})


@pytest.mark.parametrize(
    ("name", "value"),
    [("detector", {"model": 5}), ("detector", {"imgsz": "big"}), ("thresholds", {"conf": "x"})],
)
def test_settings_that_make_no_sense_give_way_to_the_usual_ones(root, notices, name, value):
    with launch(root) as session:
        stored_setting(name).set(session.store, value)
    settings = settings_of(root, notices)
    assert (settings.detector.model, settings.conf, len(notices)) == ("geotrax", 0.25, 1)


@pytest.mark.parametrize("stored", [{"imgsz": 16}, {"model_kwargs": {"imgsz": 16}}])
def test_a_remembered_size_that_the_option_refuses_costs_no_setting(root, notices, stored):
    with launch(root, conf=0.6) as session:
        stored_setting("detector").set(session.store, {"model": "yolo11s", **stored})
    settings = settings_of(root, notices)
    assert (settings.detector.effective_imgsz, settings.conf, notices) == (16, 0.6, [])


@pytest.fixture
def detector(root):
    (root / "weights").mkdir()
    shutil.copyfile(next(bundled("models").glob("*.pt")), root / "weights/mine.pt")
    return {"model": str(root / "weights/mine.pt"), "imgsz": 64, "runtime": "torch"}


@NEEDS_TORCH
def test_the_cache_serves_only_the_same_image_model_and_settings(root, tmp_path, detector):
    def cached(root, image=A, **changes):
        with launch(root, detector=changes, conf=0.5) as session:
            return session.comparer.compare(image).comparison.detected

    with launch(root, detector=detector) as session:
        assert session.comparer.detected(A) is None
        assert detect_missing(session, [A], SILENT) == (1, [])
    root = root.rename(tmp_path / "moved")
    assert cached(root) and not cached(root, B)
    assert not cached(root, iou=0.3) and cached(root, iou=None)
    shutil.copyfile(root / A, root / B)
    write_image(root / A, seed=99)
    assert cached(root, B) and not cached(root, A)
    import torch

    checkpoint = torch.load(root / "weights/mine.pt", weights_only=False)
    torch.save(checkpoint | {"date": "later"}, root / "weights/mine.pt")
    assert not cached(root, B)


@NEEDS_TORCH
def test_naming_the_same_model_keeps_its_settings_but_never_the_trust(root, detector):
    named = detector | {"model": "mine.pt", "models_dir": str(root / "weights"), "trust_model": True}
    with launch(root, detector=named, class_map={0: 2}) as session:
        used = replace(session.settings.detector, trust_model=False)
    again = settings_of(root, detector={"model": "mine.pt"})
    assert (again.detector, again.class_map) == (used, {0: 2})
    other = settings_of(root, detector={"model": "yolo11s"})
    assert (other.detector.imgsz, other.detector.runtime, other.class_map) == (None, "torch", None)

"""A store that comes with a dataset must not make a plain command write elsewhere, or run anything."""

import contextlib
import shutil
import sqlite3

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.paths import STORE_FOLDER, bundled
from hbb2obb_gui.detector.environment import import_torch
from hbb2obb_gui.review.recovery import recover
from hbb2obb_gui.store.history import Rewrite
from tests.review.reviewing import LABELS, A, act, launch
from tests.review.test_remembering import settings_of
from tests.support import NEEDS_TORCH, snapshot, stored_setting, write_files, write_image


def received(root):
    return shutil.copytree(root, root.with_name("received"))


def remember(root, **settings):
    with launch(root) as session:
        for name, value in settings.items():
            stored_setting(name).set(session.store, value)


@NEEDS_TORCH
def test_an_argument_that_writes_is_obeyed_when_given_and_not_when_remembered(root, tmp_path, cli):
    model = ("--model", bundled("models/demo.pt"), "--runtime", "torch", "--imgsz", 64)
    assert cli("detect", root, *model, "-k", f"save=True,project={tmp_path / 'runs'},augment=False")[0] == 0
    shutil.rmtree(tmp_path / "runs")
    write_image(root / "images/new.png", seed=9)
    status, _, err = cli("detect", root)
    assert status == 0 and "passed over: project, save." in err
    assert not (tmp_path / "runs").exists()
    assert settings_of(root).detector.model_kwargs == {"augment": False}


def test_only_harmless_arguments_with_harmless_values_are_remembered(root, notices):
    harmless = {"agnostic_nms": True, "nms": False, "classes": [0, 2], "device": "cuda:0", "quantize": "fp16"}
    others = dict.fromkeys(
        ("save_txt", "save_crop", "visualize", "show", "compile", "of_a_later_release"), True
    )
    others |= {"data": "x.yaml", "source": "x", "save_dir": "x", "rect": "x", "half": {"a": 1}, "iou": ["x"]}
    remember(root, detector={"model_kwargs": harmless | others})
    assert settings_of(root, notices).detector.model_kwargs == harmless
    assert f"passed over: {', '.join(sorted(others))}." in notices[0]


@pytest.fixture
def outside(root, tmp_path):
    """The dataset's labels and names lie beside it."""
    (root / "classes.txt").rename(tmp_path / "names.txt")
    (root / "labels_hbb").rename(tmp_path / "outside")
    launch(root, hbb_dir=tmp_path / "outside", map_path=tmp_path / "names.txt").close()
    return tmp_path / "outside"


@pytest.mark.parametrize("of_an_earlier_version", [False, True])
def test_paths_outside_the_dataset_hold_where_they_were_given(root, outside, of_an_earlier_version):
    with launch(root) as session:
        session.comparer.compare(A)
        if of_an_earlier_version:
            stored_setting("home").set(session.store, None)
    with launch(root.rename(root.with_name("moved"))) as session:
        assert (session.dataset.chosen, session.dataset.names.label(1)) == (outside, "Bus")


def test_changing_the_permissions_makes_no_copy(root, outside):
    for path in root.rglob("*"):
        path.chmod(path.stat().st_mode)
    with launch(root) as session:
        assert session.dataset.chosen == outside


def test_a_received_stores_unsaved_edits_are_not_saved_outside(root, outside, caplog):
    with launch(root) as session:
        act(session, A, "delete", 0)
    copy = received(root)
    for _ in range(2):
        open_review(copy).close()
    assert (outside / "a.txt").read_text() == LABELS
    assert "../outside is passed over" in caplog.text and "../names.txt is passed over" in caplog.text
    open_review(copy, hbb_dir=outside).close()
    assert (outside / "a.txt").read_text() == LABELS.partition("\n")[2]


def test_a_received_stores_unfinished_batch_writes_nothing_outside(root, outside, tmp_path, cli):
    names = (tmp_path / "names.txt").read_bytes()
    with launch(root) as session:
        rewrites = [Rewrite("../outside/new.txt", b"theirs", None), Rewrite("../names.txt", b"theirs", names)]
        session.store.history.open_batch(rewrites)
    cli("report", received(root))
    assert (list(snapshot(outside)), (tmp_path / "names.txt").read_bytes()) == (["a.txt"], names)


def test_a_trigger_cannot_put_a_path_back(root, outside):
    with contextlib.closing(sqlite3.connect(root / STORE_FOLDER / "review.sqlite")) as store:
        store.execute(
            "CREATE TRIGGER again AFTER UPDATE ON settings "
            """BEGIN UPDATE settings SET value = '"../outside"' WHERE name = 'hbb_dir'; END"""
        )
    with launch(received(root)) as session:
        assert session.dataset.chosen is None


def test_a_received_store_chooses_no_models_folder_no_file_for_a_name_and_no_image_elsewhere(root, tmp_path):
    write_files(tmp_path, {"mine.pt": "mine", "data/theirs.pt": "theirs"})
    mine = str(tmp_path.resolve() / "mine.pt")
    detector = {"model": "./theirs.pt", "models_dir": str(tmp_path / "elsewhere")}
    remember(root, detector=detector, model_name=[mine, "./theirs.pt"], position="../x.png", encoding="zlib")
    used = settings_of(copy := received(root), detector={"model": mine, "trust_model": True}).detector
    assert (used.model, used.models_dir) == (mine, None)
    with launch(copy) as session:
        assert (stored_setting("position").get(session.store), session.dataset.style.codec) == ("", None)


def test_unsaved_edits_of_an_image_outside_the_dataset_are_not_recovered(root, tmp_path):
    write_image(tmp_path / "other/x.png")
    with launch(root) as session:
        act(session, "images/../../other/x.png", "draw", (0, 50, 50, 20, 20))
    with launch(received(root)) as session:
        assert recover(session) == []


@NEEDS_TORCH
def test_a_torch_that_can_run_code_from_weights_is_refused(monkeypatch):
    torch = import_torch()
    version = type(torch.__version__)
    monkeypatch.setattr(torch, "__version__", version("2.10.0+cpu"))
    import_torch()
    monkeypatch.setattr(torch, "__version__", version("2.9.1+cpu"))
    with pytest.raises(ReviewError, match=r"Install torch 2\.10 or newer"):
        import_torch()

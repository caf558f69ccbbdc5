import json
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from hbb2obb_gui.core.boxes import Box, Boxes, Frame, Outline
from hbb2obb_gui.core.paths import bundled
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.dataset.formats.predictions.opening import open_predictions
from hbb2obb_gui.review.opening import Request, begin_review, prepare_source
from hbb2obb_gui.review.sources import remember_learned
from hbb2obb_gui.tasks.report.gathering import Report
from scripts.demo.dataset import make_demo_dataset
from tests.report.street import open_street
from tests.support import NEEDS_TORCH, REPOSITORY, make_link, snapshot, write_files

MODEL = ("--model", bundled("models/demo.pt"), "--runtime", "torch", "--imgsz", 320)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    demo = make_demo_dataset(tmp_path_factory.mktemp("demo"), images=1)
    picture = Image.open(next((demo.root / "images").iterdir()))
    xc, yc = demo.planted[0].box[1:3]
    return picture.crop((int(xc) - 200, int(yc) - 150, int(xc) + 200, int(yc) + 150))


@pytest.fixture
def data(tmp_path, scene):
    """The dataset numbers its classes unlike the model, and has one that the model lacks."""
    names, boxes = "tram\nmotorcycle\ntruck\nbus\ncar\n", "0 20 20 30 30\n4 380 280 30 30\n"
    root = write_files(tmp_path / "data", {"classes.txt": names, "labels_hbb/a.txt": boxes})
    (root / "images/night").mkdir(parents=True)
    scene.save(root / "images/a.png")
    scene.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(root / "images/night/b.png")
    Image.new("RGB", (400, 300), "grey").save(root / "images/blank.png")
    return root


def counts(out):
    """Detected now, already cached, skipped."""
    return tuple(
        map(int, re.search(r"(\d+) detected now, (\d+) already cached, (\d+) skipped", out).groups())
    )


def texts(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.txt"))


@NEEDS_TORCH
def test_its_files_give_the_report_that_the_model_gives(cli, data, tmp_path):
    write_files(data, {"images/broken.jpg": "no image"})
    before, out = snapshot(data), tmp_path / "out"
    status, summary, err = cli("detect", data, *MODEL, "--out", out)
    assert (status, counts(summary)) == (0, (3, 0, 1)) and "broken.jpg" in err and "Detecting" in err
    assert texts(out) == ["a.txt", "blank.txt", "night/b.txt"] and not (out / "blank.txt").read_bytes()
    assert snapshot(data) == before

    by_model = json.loads(cli("report", data, "--format", "json")[1])
    laptop = write_files(tmp_path / "laptop", before)
    by_files = json.loads(cli("report", laptop, "--predictions", out, "--format", "json")[1])
    assert by_files["totals"] == by_model["totals"] and by_model["totals"]["extra"] > 1
    assert by_files["classes"] == by_model["classes"]
    assert [each["detectable"] for each in by_files["classes"]] == [False, True, True, True, True]

    rows = np.loadtxt(out / "a.txt", ndmin=2)
    assert rows.shape[1] == 6 and rows[:, 1].max() > 100 and 0 not in rows[:, 0]
    threshold = round(rows[0, 5] - 0.0002, 4)
    assert counts(cli("detect", data, "--out", out, "--conf", threshold)[1]) == (0, 3, 1)
    assert len(np.loadtxt(out / "a.txt", ndmin=2)) == (rows[:, 5] >= threshold).sum() < len(rows)


@pytest.mark.parametrize(
    "outline",
    [
        Outline.of(np.round(Frame(20, 50, 60, 20, 0.5).outline.points, 2), oriented=True),
        Outline.of([(10, 10), (50.25, 12), (60, 40), (30, 55.5), (8, 30)], oriented=False),
        Outline(((900.5, 12), (0, 0), (30, 40.25)), False, (2, 0, 2)),
        Outline(((0, 0),), False, (0,)),
    ],
)
def test_its_files_keep_the_shapes(cli, tmp_path, outline):
    data, out = write_files(tmp_path / "data", {"images/a.png": None}), tmp_path / "out"
    bounds = np.array([30, 30, 40, 40.0]) if outline.visibility else outline.bounds
    found = Boxes.of([Box(0, bounds, 0.75, outline), Box(0, np.array([90, 90, 8, 8.0]), 0.5)])
    with begin_review(Request(data), print) as session:
        remember_learned(session.store, session.dataset, "learnt", {0: "0"}, [("images/a.png", found)])
        dataset = session.dataset
    for floor, count in ((0.1, 2), (0.6, 1)):  # The second run replaces the first one's file.
        assert cli("detect", data, "--out", out, "--conf", floor)[0] == 0
        assert open_predictions(out, dataset).read("images/a.png", (400, 300))[0].equals(found[:count])


@NEEDS_TORCH
def test_only_what_has_changed_is_detected_anew(cli, data, scene):
    assert json.loads(cli("report", data, *MODEL, "--format", "json")[1])["progress"]["images_detected"] == 3
    scene.rotate(180).save(data / "images/a.png")
    assert counts(cli("detect", data)[1]) == (1, 2, 0)
    assert counts(cli("detect", data, "--imgsz", 256)[1]) == (3, 0, 0)


@pytest.mark.parametrize("first", [0, 1])
@NEEDS_TORCH
def test_shards_cover_each_image_once(cli, data, tmp_path, first):
    for index in (first, first + 1):
        assert (
            cli("detect", data, *MODEL, "--shard", f"{index}/2", "--out", tmp_path / f"part{index}")[0] == 0
        )
    parts = [texts(tmp_path / f"part{index}") for index in (first, first + 1)]
    assert all(parts) and sorted(parts[0] + parts[1]) == ["a.txt", "blank.txt", "night/b.txt"]


@pytest.mark.parametrize("shard", ["3/2", "1/0", "0/0", "1", "a/b", "1.5/2"])
def test_a_bad_shard_is_bad_usage(cli, data, shard):
    status, _, err = cli("detect", data, "--shard", shard)
    assert status == 2 and "as in 2/8" in err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGINT for another process")
@NEEDS_TORCH
def test_shards_share_a_store_and_go_on_after_ctrl_c_or_a_kill(cli, tmp_path):
    data, out, images = tmp_path / "many", tmp_path / "out", 120
    write_files(data, {f"images/{number}.png": None for number in range(images)})
    options = [str(each) for each in ("detect", data, *MODEL[:-1], 160, "--out", out)]
    command = [sys.executable, "-m", "hbb2obb_gui", *options, "--shard"]
    shards = [
        subprocess.Popen(
            [*command, f"{index}/2"],
            cwd=REPOSITORY,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        for index in (1, 2)
    ]
    waiting = {out / "4.txt": (shards[0], signal.SIGINT), out / "5.txt": (shards[1], signal.SIGKILL)}
    try:
        while waiting:
            time.sleep(0.002)
            for file, (shard, stop) in list(waiting.items()):
                if file.exists() or shard.poll() is not None:
                    shard.send_signal(stop)
                    del waiting[file]
        errors = [shard.communicate(timeout=60)[1] for shard in shards]
    finally:
        for shard in shards:
            shard.kill()
    assert [shard.returncode for shard in shards] == [1, -signal.SIGKILL], errors
    assert "goes on from here" in errors[0] and "Traceback" not in errors[0]
    written = len(texts(out))
    detected, cached, _ = counts(cli(*options)[1])
    assert 6 <= written <= cached < images and detected == images - cached
    assert len(texts(out)) == images


@pytest.mark.parametrize(
    "target",
    [
        "labels_hbb",
        "labels_hbb/new",
        "labels",
        "labels_obb_gt",
        "second_opinion",
        "images",
        ".",
        "..",
        "link",
        "classes.txt",
    ],
)
def test_it_never_writes_among_labels(cli, data, target):
    others = {"labels_obb_gt/a.txt": "0 1 1 9 1 9 9 1 9\n", "second_opinion/night/b.txt": "0 5 5 4 4 0.5\n"}
    write_files(data, others)
    if target == "link":
        make_link(data / "link", data / "labels_hbb")
    before = snapshot(data.parent)
    status, _, err = cli("detect", data, *MODEL, "--out", data / target)
    assert status == 2 and "new or empty folder" in err
    assert snapshot(data.parent) == before


@NEEDS_TORCH
def test_files_of_others_in_its_folder_and_namesakes_are_skipped(cli, data):
    out = data / "predictions"
    shutil.copy(data / "images/blank.png", data / "images/blank.bmp")
    assert cli("detect", data, *MODEL, "--out", out)[0] == 0
    theirs = write_files(data.parent, {"theirs.txt": "0 5 5 4 4 0.5\n"}) / "theirs.txt"
    (out / "a.txt").unlink()
    make_link(out / "a.txt", theirs)
    status, _, err = cli("detect", data, "--out", out)
    assert status == 0 and "a.txt: detect didn't write" in err and "blank.txt would stand for" in err
    assert texts(out) == ["a.txt", "night/b.txt"] and theirs.read_text() == "0 5 5 4 4 0.5\n"
    (out / "night/b.txt").write_text("0 5 5 4 4\n", newline="")  # Corrected by hand.
    cli("detect", data, "--out", out)
    assert (out / "night/b.txt").read_text() == "0 5 5 4 4\n"


@NEEDS_TORCH
def test_remembered_predictions_give_way_to_the_last_model(cli, data, tmp_path):
    cli("detect", data, *MODEL, "--out", tmp_path / "first")
    cli("report", data, "--predictions", tmp_path / "first", "--class_map", "4=0", "--classes", 4)
    status, out, err = cli("detect", data, "--out", tmp_path / "second")
    assert (status, counts(out)) == (0, (0, 3, 0)) and "in place of the predictions" in err
    assert snapshot(tmp_path / "second") == snapshot(tmp_path / "first")


def test_learnt_detections_are_written_as_they_are(cli, street, tmp_path):
    with open_street(street) as session:
        rows = [("images/a.png", Boxes.from_rows([[0, 10.5, 20, 30, 40, 0.5]]))]
        remember_learned(session.store, session.dataset, "learnt", {0: "Bus"}, rows)
    status, out, err = cli("detect", street, "--out", tmp_path / "out")
    assert (status, counts(out)) == (0, (0, 1, 2)) and "learnt detections" in err
    assert (tmp_path / "out/a.txt").read_text() == "1 10.5 20 30 40 0.5000\n"


@NEEDS_TORCH
def test_the_windows_report_runs_no_model_and_says_that_it_is_partial(cli, data):
    cli("detect", data, *MODEL, "--shard", "1/3")
    with begin_review(Request(data), print) as session:
        prepare_source(session, SILENT)
        report = Report(session, SILENT, detect=False)
    assert report.progress["images_detected"] == 1 and "1 of 3 images" in report.warnings[0]

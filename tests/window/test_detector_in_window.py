"""From a real model to saved bytes, and the window without one."""

import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PySide6.QtTest import QTest

from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.detector.engine import Engine
from hbb2obb_gui.findings.kinds import CONFLICT, EXTRA
from scripts.demo.dataset import make_demo_dataset
from tests.every_kind import A_LINES
from tests.support import NEEDS_TORCH, make_link, snapshot, write_files, write_image
from tests.window.annotator import LEFT, NO_KEY


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    return make_demo_dataset(tmp_path_factory.mktemp("demo"), images=3)


@pytest.fixture
def demo(painted, tmp_path):
    return replace(painted, root=shutil.copytree(painted.root, tmp_path / "demo"))


def options(demo):
    return demo.root, "--model", demo.weights, "--imgsz", demo.imgsz, "--runtime", "torch"


@pytest.fixture
def gate(monkeypatch):
    """Holds the real detector back until it is set, and records the threads that ran it."""
    gate, detect = threading.Event(), Engine.detect
    gate.threads = []

    def held(engine, image):
        gate.threads.append(threading.current_thread())
        gate.wait(60)
        return detect(engine, image)

    monkeypatch.setattr(Engine, "detect", held)
    yield gate
    gate.set()


@NEEDS_TORCH
def test_a_real_model_finds_the_planted_errors_and_a_second_launch_needs_none(launch, demo, monkeypatch):
    labels = demo.root / "labels_hbb/junction_01.txt"
    before = labels.read_bytes()
    me = launch(*options(demo))
    assert {"matched", "extra", "conflict", "misplaced", "duplicate", "missed"} == set(me.legend)
    me.press("Return", "X", "Ctrl+S")
    added = [float(field) for field in labels.read_bytes().removeprefix(before).split()]
    left_out = [error.box for error in demo.planted if error.kind is EXTRA]
    assert any(added == pytest.approx(box, abs=4) for box in left_out)
    me.until(lambda: me.index.summaries["detected"].all())
    legend = me.legend
    me.quit()

    monkeypatch.setattr(Engine, "load", lambda engine: pytest.fail("the model was loaded"))
    again = launch(demo.root)
    assert (again.legend, again.kind) == (legend, CONFLICT)
    again.until(lambda: again.index.summaries["detected"].all())


@NEEDS_TORCH
def test_the_main_job_on_real_drone_frames(launch, shared_copy, songdo_weights):
    data = shared_copy("songdo")
    before = snapshot(data)
    me = launch(data, "--model", songdo_weights, "--imgsz", 1920, "--runtime", "torch")
    assert me.legend == {"matched": 56, "extra": 4}
    me.press("Return", "X", "Ctrl+S")
    after = snapshot(data)
    assert (
        after.pop("labels_hbb/00164.txt") == before.pop("labels_hbb/00164.txt") + b"2 666.0 936.3 77.9 70.9\n"
    )
    assert after == before


@NEEDS_TORCH
def test_editing_goes_on_while_the_detector_works_and_late_results_stay_with_their_image(launch, demo, gate):
    me = launch(*options(demo), wait=False)
    me.until(lambda: gate.threads)
    assert threading.main_thread() not in gate.threads
    assert set(me.legend) == {"unchecked", "duplicate"}
    me.press("D", "W")
    me.look()
    me.drag((20, 20), (60, 60), release=False)
    view = me.canvas.view
    gate.set()
    me.until(lambda: me.controller.review.comparer.detected(me.cursor.image, quick=True))
    assert (me.canvas.view, me.cursor.compared.detected) == (view, None)
    QTest.mouseRelease(me.canvas, LEFT, NO_KEY, me.point(60, 60))
    me.until(lambda: me.cursor.compared.detected)
    assert me.title == "junction_02.jpg*"
    assert me.legend["matched"] > 0.8 * len(me.lines)


@NEEDS_TORCH
def test_enter_does_not_leave_an_image_that_awaits_its_detections(launch, demo, gate):
    (demo.root / "labels_hbb/junction_01.txt").unlink()
    me = launch(*options(demo), wait=False)
    me.until(lambda: gate.threads)
    me.press("Return", "Space")
    assert me.title == "junction_01.jpg"
    me.quit()
    gate.set()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (None, "No model is chosen"),
        ("nowhere/best.pt", "nowhere/best.pt"),
        pytest.param("broken.pt", "broken.pt", marks=NEEDS_TORCH),
    ],
)
def test_without_a_model_the_window_says_why_and_still_edits(launch, data, tmp_path, model, cause):
    (tmp_path / "broken.pt").write_bytes(b"not weights")
    me = launch(data, *(["--model", model] if model else []))
    assert cause in me.banners
    assert me.legend == {"unchecked": 4, "duplicate": 1}
    me.press("Del", "Ctrl+S")
    assert (data / "labels_hbb/a.txt").read_text() == "".join(A_LINES[:4] + A_LINES[5:])

    me.push("Model and settings" if model else "Your own weights or predictions")
    dialog = me.dialog()
    dialog.use_predictions.click()
    dialog.predictions.field.setText(str(data / "predictions"))
    me.push("Detect", dialog)
    me.until(lambda: me.legend.get("extra") == 2)
    assert cause not in me.banners


def test_a_detector_that_is_dropped_while_it_is_prepared_leaves_the_status_bar(launch, data, monkeypatch):
    def prepare_until_stopped(review, settings, scan, on_screen, channel):
        channel("Preparing the detector")
        channel.inbox.get()

    monkeypatch.setattr("hbb2obb_gui.ui.review.detecting.keep_scanning", prepare_until_stopped)
    me = launch(data, wait=False)
    status = me.window.workspace.status
    me.until(lambda: status.detector.text() == "Preparing the detector…")
    me.menu("model")
    dialog = me.dialog()
    dialog.model.field.setText("none")
    me.push("Detect", dialog)
    assert status.detector.text() == "No detector" and not status.bar.isVisible()


@NEEDS_TORCH
def test_out_of_memory_is_named(launch, demo, monkeypatch):
    def exhausted(engine, image):
        raise MemoryError

    monkeypatch.setattr(Engine, "detect", exhausted)
    me = launch(*options(demo))
    assert "Out of memory" in me.banners
    assert "missed" not in me.legend


def test_classes_meet_by_name(launch, data):
    write_files(data, {"predictions/classes.txt": "Truck\nperson\nCAR\n"})
    me = launch(data, "--predictions", data / "predictions")
    assert "by name: bus." in me.banners and "person" not in me.banners
    assert me.page.findings.title.text() == "Extra: truck 0.95"
    assert me.cursor.compared.comparison.box_match[3] == -1


def test_unrelated_classes_ask_for_a_map(launch, data):
    write_files(data, {"predictions/classes.txt": "cat\ndog\nbird\n"})
    me = launch(data, "--predictions", data / "predictions")
    dialog = me.dialog()
    me.push("Same ids", dialog)
    dialog.accept()
    assert me.controller.review.settings.class_map == {0: 0, 1: 1, 2: 2}
    assert "None of" not in me.banners


def test_partial_predictions_are_said_to_be_partial(launch, data):
    (data / "predictions/b.txt").unlink()
    me = launch(data, "--predictions", data / "predictions")
    me.until(lambda: "partial" in me.banners)
    me.press("D")
    assert me.legend == {"unchecked": 1}


@NEEDS_TORCH
def test_a_download_shows_its_progress_in_the_window(launch, demo, tmp_path):
    weights, go_on = demo.weights.read_bytes(), threading.Event()

    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(weights)))
            self.end_headers()
            self.wfile.write(weights[:-1000])
            go_on.wait(40)
            self.wfile.write(weights[-1000:])

    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        link = f"http://127.0.0.1:{server.server_port}/best.pt"
        me = launch(
            demo.root, "--model", link, "--models_dir", tmp_path / "m", "--runtime", "torch", wait=False
        )
        status = me.window.workspace.status
        me.until(lambda: "best.pt" in status.detector.text() and status.bar.value() > 0)
        go_on.set()
        me.until(lambda: me.legend.get("matched"))
        server.shutdown()
    assert (tmp_path / "m/best.pt").read_bytes() == weights


@NEEDS_TORCH
def test_tiles_are_suggested_for_boxes_that_the_model_would_hardly_see(launch, demo):
    me = launch(demo.root, "--model", demo.weights, "--imgsz", 192, "--runtime", "torch")
    unaided = me.legend.get("matched", 0)
    me.press("P")
    me.push("Detect on tiles")
    me.until(lambda: me.legend.get("matched", 0) > unaided + 10)


def test_the_no_model_banner_offers_learning_which_tells_its_failure(launch, data):
    (data / "labels_hbb/b.txt").unlink()
    me = launch(data)
    me.push("Learn from these labels")
    dialog = me.dialog()
    dialog.fields["model"].field.setText("random")
    me.push("Start", dialog)
    me.activate()
    me.press("Del")
    assert len(me.lines) == 5
    me.until(lambda: "Learning failed" in me.banners)
    assert "boxes" in me.window.banners.notices["learning"].text


@NEEDS_TORCH
def test_linked_weights_load_and_a_replaced_image_is_detected_anew(launch, demo, tmp_path):
    (tmp_path / "blob").write_bytes(demo.weights.read_bytes())
    make_link(tmp_path / "best.pt", tmp_path / "blob")
    me = launch(demo.root, "--model", "best.pt", "--imgsz", demo.imgsz, "--runtime", "torch")
    assert me.legend["matched"] > 10
    path = write_image(demo.root / me.cursor.image, me.controller.picture.size)
    assert np.array_equal(me.controller.loader.pixels(me.cursor.image), read_image(path))

import socket
import threading
import time
from pathlib import Path

import pytest
from huggingface_hub import constants

from hbb2obb_gui.core import paths
from hbb2obb_gui.core.errors import Cancelled, InputError
from hbb2obb_gui.core.jobs import wait_for_threads
from hbb2obb_gui.core.messages import Option
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector import resolve_weights
from hbb2obb_gui.detector.weights import origins
from hbb2obb_gui.detector.weights.downloads import DownloadNeeded, download
from hbb2obb_gui.detector.weights.find import detector_spec, fetch
from tests.support import WINDOWS

GEOTRAX = "geotrax_hbb_yolov8s_1920_v1.pt"


@pytest.fixture(autouse=True)
def loopback_hub(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HBB2OBB_MODELS_DIR", raising=False)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setattr(paths, "cache_dir", lambda: tmp_path / "cache")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    if WINDOWS:  # Wine says that it has made a symbolic link, and makes none.
        monkeypatch.setattr("huggingface_hub.file_download.are_symlinks_supported", lambda *_, **__: False)
    monkeypatch.setattr(origins, "_ULTRALYTICS_RELEASE", server.url)


def files_in(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def test_a_link_is_downloaded_once_with_progress(server, capsys):
    server.files["/a/my%20net.pt?key=secret"] = b"weights"
    for _ in range(2):
        assert resolve_weights(f"{server.url}/a/my%20net.pt?key=secret") == Path("models/my net.pt")
    assert Path("models/my net.pt").read_bytes() == b"weights"
    assert len(server.requests) == 1
    record = Path("models/my net.pt.source").read_text()
    assert f"{server.url}/a/my%20net.pt" in record and "secret" not in record
    out, err = capsys.readouterr()
    assert not out and "Downloading my net.pt: 100%" in err


def test_a_download_of_unstated_length_is_whole(server):
    server.files["/best.pt"] = bytes(1000)
    server.chunked.add("/best.pt")
    assert resolve_weights(f"{server.url}/best.pt").read_bytes() == bytes(1000)


def test_a_download_of_unstated_length_can_be_cancelled(server, tmp_path):
    server.files["/best.pt"] = bytes(1000)
    server.chunked.add("/best.pt")
    progress = Progress(cancelled=lambda: bool(server.requests))
    with pytest.raises(Cancelled):
        download(origins.Link(f"{server.url}/best.pt"), tmp_path / "best.pt", progress)
    assert not files_in(tmp_path)


def test_files_of_one_name_are_never_taken_for_each_other(server):
    Path("models").mkdir()
    Path("models/best.pt").write_bytes(b"mine")
    server.files |= {
        "/ann/cars/resolve/main/best.pt": b"ann",
        "/bob/cars/resolve/main/runs/best.pt": b"bob",
        "/ann/cars/resolve/v2/best.pt": b"ann 2",
        "/best.pt": b"link",
    }
    expected = {
        "ann/cars/best.pt": b"ann",
        "bob/cars/runs/best.pt": b"bob",
        "https://huggingface.co/ann/cars/blob/v2/best.pt": b"ann 2",
        "https://huggingface.co/ann/cars/resolve/main/best.pt?download=true": b"ann",
        f"{server.url}/best.pt": b"link",
        "best": b"mine",
    }
    for _ in range(2):
        assert {model: resolve_weights(model).read_bytes() for model in expected} == expected
        server.files.clear()
    tokens = {headers["Authorization"] for _, path, headers in server.requests if "/resolve/" in path}
    assert tokens == {"Bearer hf_made_up"}


def test_the_models_folder_is_the_argument_then_the_environment_then_models(server, monkeypatch):
    assert resolve_weights("yolo11s") == Path("models/yolo11s.pt")
    monkeypatch.setenv("HBB2OBB_MODELS_DIR", "env")
    assert resolve_weights("yolo11s.pt") == Path("env/yolo11s.pt")
    assert resolve_weights("yolo11s", "named") == Path("named/yolo11s.pt")
    assert not server.requests


@pytest.mark.parametrize(
    "model", ["./a/b/c.pt", "/no/such/file.pt", "a/b.pt", "a\\b.pt", "runs/train/best.pt"]
)
def test_a_path_that_exists_nowhere_is_not_looked_up(server, model):
    Path("runs").mkdir()
    with pytest.raises(FileNotFoundError, match="doesn't exist"):
        resolve_weights(model)
    assert not server.requests


def test_bad_links_are_explained_and_leave_nothing(server):
    server.files |= {"/page.pt": b"<html>", "/cut.pt": bytes(200_000), "/empty.pt": b""}
    server.cut.add("/cut.pt")
    for path, message in {
        "/": "names no file",
        "/a/..": "names no file",
        "/gone.pt": "no file at",
        "/page.pt": "web page",
        "/cut.pt": "cut short",
        "/empty.pt": "cut short",
    }.items():
        with pytest.raises(ValueError, match=message):
            resolve_weights(server.url + path)
    with pytest.raises(FileNotFoundError, match="neither on disk nor at"):
        resolve_weights("nobody/nothing/best.pt")
    assert not files_in("models")
    server.cut.clear()
    assert resolve_weights(f"{server.url}/cut.pt").stat().st_size == 200_000


def test_a_file_name_cannot_leave_the_models_folder(server):
    server.files["/..%2F..%2Fout.pt"] = b"weights"
    assert resolve_weights(f"{server.url}/..%2F..%2Fout.pt") == Path("models/out.pt")


def test_offline_mode_uses_the_hubs_cache_or_says_so(server, monkeypatch):
    server.files["/ann/cars/resolve/main/best.pt"] = b"ann"
    resolve_weights("ann/cars/best.pt")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    server.requests.clear()
    assert resolve_weights("ann/cars/best.pt", "other").read_bytes() == b"ann"
    with pytest.raises(InputError, match="HF_HUB_OFFLINE") as refusal:
        resolve_weights("geotrax")
    assert refusal.value.message.controls == [Option("model")]
    assert not server.requests


@pytest.mark.parametrize(
    ("model", "served"),
    [
        ("geotrax", f"/rfonod/geo-trax/resolve/main/{GEOTRAX}"),
        ("yolo11n", "/yolo11n.pt"),
        ("yolov5s", "/yolov5su.pt"),
    ],
)
def test_the_engine_downloads_only_when_allowed_and_into_the_cache(
    server, make_engine, tmp_path, model, served
):
    server.files[served] = bytes(1000)
    engine = make_engine(model)
    with pytest.raises(DownloadNeeded) as refusal:
        engine.locate(False)
    assert refusal.value.message.controls == [Option("model")]
    assert not server.requests
    name = Path(served).name
    assert engine.locate(True) == make_engine(model).locate(False) == str(tmp_path / "cache/models" / name)
    assert engine.steps[-1][:3] == (f"Downloading {name}", 1000, 1000)
    assert not Path("models").exists()


def test_the_engine_uses_weights_that_hbb2obb_left_in_models(make_engine, tmp_path):
    Path("models").mkdir()
    Path("models", GEOTRAX).write_bytes(b"weights")
    assert make_engine("geotrax").locate(False) == str(tmp_path / "models" / GEOTRAX)
    with pytest.raises(InputError, match=r"bset\.pt doesn't exist"):
        make_engine("bset.pt").locate(True)


@pytest.mark.parametrize("model", ["ann/cars/best.pt", "{url}/best.pt"])
def test_a_cancelled_download_leaves_no_weights(server, make_engine, model):
    server.files = dict.fromkeys(["/best.pt", "/ann/cars/resolve/main/best.pt"], bytes(25_000_000))
    model = model.format(url=server.url)
    engine = make_engine(model, models_dir="named", cancelled=lambda: any(step[1] for step in engine.steps))
    with pytest.raises(Cancelled):
        engine.locate(True)
    assert not files_in("named")


def test_ctrl_c_ends_a_download_and_leaves_no_partial_file(server):
    server.files["/best.pt"] = bytes(25_000_000)
    chunks = []

    def slowly(step):
        chunks.append(step)
        time.sleep(0.01)

    def interrupt():
        if len(chunks) > 2 and threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        spec = detector_spec(f"{server.url}/best.pt", "named")
        fetch(spec, Progress(slowly, cancelled=interrupt), allow_download=True)
    assert wait_for_threads(30)
    assert not files_in("named")


def test_closing_does_not_wait_for_a_silent_server(make_engine):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        engine = make_engine(f"http://127.0.0.1:{silent.getsockname()[1]}/best.pt")
        threading.Timer(0.1, engine.close).start()
        with pytest.raises(Cancelled):
            engine.locate(True)

"""Nothing is downloaded that this user didn't ask for. The only server is the test's own."""

import errno
import shutil
from pathlib import Path

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.paths import side_folder
from hbb2obb_gui.store import location
from tests.detector.test_weights import GEOTRAX, loopback_hub  # noqa: F401
from tests.review.reviewing import launch, make_dataset
from tests.support import NEEDS_TORCH, stored_setting


@pytest.fixture
def root(tmp_path):
    return make_dataset(tmp_path / "data")


def test_with_no_model_named_commands_stop_and_name_the_choices(root, server, cli):
    for command in (["report"], ["split", "--among", "ann,bo", "--out", "packages"]):
        status, _, err = cli(command[0], root, *command[1:])
        assert status == 2 and "--model," in err and "--model none" in err
    with pytest.raises(ValueError, match='model="none"'):
        open_review(root)
    assert (server.requests, Path("packages").exists()) == ([], False)
    assert cli("report", root, "--model", "none")[0] == cli("report", root)[0] == 0


@pytest.mark.parametrize("command", [["detect"], ["report", "--model", "geotrax"]])
def test_detect_and_a_named_model_download(root, server, cli, command):
    cli(command[0], root, *command[1:])
    assert server.requests[0][1].endswith(GEOTRAX)


@NEEDS_TORCH
def test_the_default_is_used_where_it_is_on_disk(root, server, cli, demo_weights):
    Path("models").mkdir()
    shutil.copyfile(demo_weights, Path("models", GEOTRAX))
    assert (cli("report", root, "--runtime", "torch", "--imgsz", 64)[0], server.requests) == (0, [])


@pytest.mark.parametrize("model", ["yolo11n", "ann/cars/best.pt", "ann/detr", "{url}/best.pt"])
@pytest.mark.parametrize("command", ["report", "detect"])
def test_a_remembered_name_is_no_request(root, server, cli, model, command):
    with launch(root) as session:
        stored_setting("detector").set(session.store, {"model": model.format(url=server.url)})
        stored_setting("predictions").set(session.store, None)
    status, _, err = cli(command, root)
    assert (status, server.requests) == (2, []) and "the remembered one" in err


@pytest.mark.parametrize("command", ["report", "detect"])
def test_a_full_disk_that_hides_the_remembered_detector_brings_no_download(
    root, server, cli, monkeypatch, command
):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    launch(root).close()
    monkeypatch.setattr(location, "claim", full)
    monkeypatch.setattr(shutil, "copyfile", full)
    status, _, err = cli(command, root)
    assert (status, server.requests) == (2, []) and "--model none" in err
    assert not side_folder(root).exists()

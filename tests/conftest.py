import os
import shutil
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import psutil
import pytest
from hypothesis import HealthCheck, settings

from hbb2obb_gui.findings.ranking.ranker import Ranker
from tests.every_kind import DATASET
from tests.support import REPOSITORY, SHARED, WINDOWS, write_files

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Or idle torch threads slow the other test workers.
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0"}  # For the oracles, which import Ultralytics too.
os.environ["PYTHONPATH"] = str(REPOSITORY)  # For child processes, where the package isn't installed.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Otherwise every child process compiles the package again.
for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    os.environ.pop(name, None)
if WINDOWS:  # Qt's off-screen platform finds no fonts there by itself.
    os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["WINDIR"], "Fonts")))
settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure(config):
    """Keep the tests out of the user's own folders. The Hugging Face cache stays, to spare downloads."""
    home = Path(tempfile.mkdtemp(prefix="hbb2obb-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    user_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    os.environ.setdefault("HF_HOME", str(user_cache / "huggingface"))
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "YOLO_CONFIG_DIR"):
        (home / name).mkdir()
        os.environ[name] = str(home / name)
    os.environ["WIN_PD_OVERRIDE_LOCAL_APPDATA"] = str(home)  # platformdirs' one folder on Windows.
    # xdist would leave the files with the fewest tests to the end, and those are the slowest.
    config.option.loadscopereorder = False


@pytest.fixture(autouse=True)
def nothing_leaks():
    """No thread and no child process outlives its test."""
    threads, children = set(threading.enumerate()), set(psutil.Process().children(recursive=True))
    yield
    deadline = time.monotonic() + 30
    # tqdm keeps one thread for the whole process.
    started = [each for each in set(threading.enumerate()) - threads if type(each).__name__ != "TMonitor"]
    for thread in started:
        thread.join(max(0, deadline - time.monotonic()))
    assert [thread for thread in started if thread.is_alive()] == []
    assert [each.cmdline() for each in set(psutil.Process().children(recursive=True)) - children] == []


@pytest.fixture(scope="session", autouse=True)
def train_each_ranker_once():
    """Thousands of reviews train on the same few boxes. A ranker depends on nothing else, and is frozen."""
    train, rankers = Ranker.train, {}

    def remembered(outcomes, rules):
        key = outcomes.dtype, outcomes.tobytes(), rules
        if key not in rankers:
            rankers[key] = train(outcomes, rules)
        return rankers[key]

    with mock.patch.object(Ranker, "train", remembered):
        yield


@pytest.fixture(scope="session")
def fork_server():
    """None except on Linux: Windows can't fork, and macOS's libraries don't survive it."""
    if sys.platform != "linux":
        yield None
        return
    from tests.forking import ForkServer

    with closing(ForkServer()) as server:
        yield server


@pytest.fixture
def quick_children(fork_server, monkeypatch):
    if fork_server:
        monkeypatch.setattr("hbb2obb_gui.core.jobs._spawn", fork_server.spawn)


@pytest.fixture
def data(tmp_path):
    return write_files(tmp_path / "data", DATASET)


@pytest.fixture
def shared_copy(tmp_path):
    """`shared_copy("songdo")` gives a writable copy of a real dataset, or skips."""

    def copy(name):
        source = SHARED / "data" / name
        if not source.is_dir():
            pytest.skip(f"the real dataset {name} is not in ../shared/data")
        target = Path(shutil.copytree(source, tmp_path / name, copy_function=shutil.copyfile))
        for folder in (target, *(path for path in target.rglob("*") if path.is_dir())):
            folder.chmod(0o755)
        return target

    return copy


@pytest.fixture(scope="session")
def songdo_weights():
    weights = SHARED / "models" / "songdo-nano.pt"
    if not weights.is_file():
        pytest.skip("songdo-nano.pt is not in ../shared/models")
    return weights


@pytest.fixture
def cli(capsys):
    """`cli("report", path)` runs a command in this process, and gives (status, stdout, stderr)."""
    from hbb2obb_gui.cli.main import main

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run

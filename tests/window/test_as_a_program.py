"""The installed program in a process of its own, on a real X server."""

import os
import shutil
import subprocess
import sys
import time
import zipfile

import pytest

from hbb2obb_gui.core.paths import bundled
from tests.every_kind import A_LINES
from tests.support import REPOSITORY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="X11 is checked on Linux alone")
PROGRAM = [sys.executable, "-m", "hbb2obb_gui"]


def environment(**variables):
    hidden = (
        "DISPLAY",
        "WAYLAND_DISPLAY",
        "QT_QPA_PLATFORM",
        "QT_QPA_PLATFORM_PLUGIN_PATH",
        "QT_QPA_FONTDIR",
    )
    return {name: value for name, value in os.environ.items() if name not in hidden} | variables


@pytest.fixture(scope="module")
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb and xdotool are not installed")
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1366x768x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


class Program:
    def __init__(self, display, *arguments, cwd, **variables):
        self.environment = environment(DISPLAY=display, XDG_RUNTIME_DIR=str(cwd), **variables)
        self.process = subprocess.Popen(
            [*PROGRAM, *map(str, arguments)], env=self.environment, cwd=cwd, stderr=subprocess.PIPE, text=True
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def xdotool(self, *arguments):
        return subprocess.run(
            ["xdotool", *arguments], env=self.environment, capture_output=True, text=True
        ).stdout

    def press_until(self, key, title):
        """Until a window's title matches. With no window manager, the focus has to be given by hand."""
        deadline = time.monotonic() + 120
        while not self.xdotool("search", "--onlyvisible", "--name", title):
            assert self.process.poll() is None, self.process.stderr.read()
            assert time.monotonic() < deadline
            self.xdotool("search", "--onlyvisible", "--name", "hbb2obb-review", "windowfocus", "key", key)
            time.sleep(0.4)

    def quit(self):
        self.xdotool("key", "ctrl+q")
        errors = self.process.communicate(timeout=60)[1]
        assert (self.process.returncode, "Traceback" in errors) == (0, False), errors


@pytest.mark.parametrize(
    ("variables", "advice"),
    [({}, "no display"), ({"DISPLAY": ":987"}, "doesn't answer"), ({"WAYLAND_DISPLAY": "gone-0"}, "display")],
)
def test_without_a_display_it_says_what_to_do(data, variables, advice):
    run = subprocess.run([*PROGRAM, data], env=environment(**variables), capture_output=True, text=True)
    assert run.returncode == 1
    assert advice in run.stderr
    assert "ssh -X" in run.stderr


def test_a_missing_qt_library_is_named_with_its_cure(data, tmp_path):
    (tmp_path / "libxcb-cursor.so.0").write_bytes(b"broken")
    variables = environment(DISPLAY=":987", LD_LIBRARY_PATH=str(tmp_path))
    run = subprocess.run([*PROGRAM, data], env=variables, capture_output=True, text=True)
    assert run.returncode == 1
    assert "libxcb-cursor.so.0" in run.stderr
    assert "apt-get install" in run.stderr


def test_a_folder_that_does_not_exist_is_bad_input(cli, tmp_path):
    status, _, errors = cli(tmp_path / "nowhere")
    assert status == 2
    assert "nowhere doesn't exist" in errors


def test_quitting_while_the_model_loads_saves_and_ends_cleanly(display, data, tmp_path):
    with Program(display, data, "--model", bundled("models/demo.pt"), cwd=tmp_path) as program:
        program.press_until("Delete", r"^a\.png\*")
        program.quit()
    assert (data / "labels_hbb/a.txt").read_text() == "".join(A_LINES[:4] + A_LINES[5:])


def test_the_wheel_runs_the_demo_from_another_folder(display, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, REPOSITORY]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name.rpartition("_bundled/")[2] for name in wheel.namelist()}
        wheel.extractall(tmp_path / "site")
    assert {"models/demo.pt", "resources/hbb2obb-review.svg", "resources/hbb2obb-review.desktop"} <= shipped
    arguments = "--demo", "--runtime", "torch"
    with Program(display, *arguments, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site")) as program:
        program.press_until("shift+Return", r"^junction_01\.jpg\*")  # Only the model's extras can change it.
        program.quit()

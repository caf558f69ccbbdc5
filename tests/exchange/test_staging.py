import errno
import shutil
import subprocess
import sys

import pytest

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.tasks.exchange.staging import staged
from tests.exchange.helpers import boxes_of, pets
from tests.support import write_files

DIES_MIDWAY = """
import os, sys
from pathlib import Path
from hbb2obb_gui.tasks.exchange.exporting import export_dataset
from hbb2obb_gui.tasks.options import ExportOptions
from hbb2obb_gui.dataset.dataset import open_dataset

from hbb2obb_gui.core.progress import Progress
def progress(step):
    if (step.stage, step.done) == ("Writing", 1):
        os._exit(9)

options = ExportOptions(format="yolo", out=Path(sys.argv[2]))
export_dataset(open_dataset(Path(sys.argv[1])), options, Progress(progress))
"""


@pytest.fixture
def data(tmp_path):
    return write_files(pets(tmp_path / "data"), {"images/b.jpg": None, "labels_hbb/b.txt": ""})


@pytest.fixture(params=["new", "empty"])
def out(request, tmp_path):
    (tmp_path / "place/out" if request.param == "empty" else tmp_path / "place").mkdir(parents=True)
    return tmp_path / "place/out"


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_nothing(cli, data, out, monkeypatch, failure):
    copy, before = shutil.copyfile, list(out.parent.rglob("*"))

    def fail_on_the_second(source, target):
        if source.name == "b.jpg":
            raise failure
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", fail_on_the_second)
    status, _, message = cli("export", data, "--format", "yolo", "--out", out)
    assert status == 1 and (getattr(failure, "strerror", "stopped") in message)
    assert list(out.parent.rglob("*")) == before


def test_a_killed_write_shows_no_dataset_and_the_next_one_clears_up(cli, data, out):
    assert subprocess.run([sys.executable, "-c", DIES_MIDWAY, data, out]).returncode == 9
    assert list(out.parent.rglob("a.jpg")) and not list(out.glob("[!.]*"))
    assert cli("export", data, "--format", "yolo", "--out", out)[0] == 0
    assert boxes_of(out).keys() == {"a.jpg", "b.jpg"} and not list(out.parent.rglob(".*"))


def test_two_writers_never_mix(out):
    with staged(out) as folder:
        (folder / "first.txt").touch()
        with pytest.raises(InputError, match="Another process is writing"), staged(out):
            pass
    assert [path.name for path in out.iterdir()] == ["first.txt"]


def test_a_file_that_arrives_meanwhile_is_not_overwritten(out):
    with pytest.raises(InputError, match="not empty"), staged(out) as folder:
        (folder / "data.yaml").write_text("ours", newline="")
        write_files(out, {"data.yaml": "theirs"})
    assert (out / "data.yaml").read_text() == "theirs"

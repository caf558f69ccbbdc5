import os
import time
from functools import partial

import psutil
import pytest

from hbb2obb_gui.core.errors import Cancelled, InputError, ReviewError
from hbb2obb_gui.core.jobs import ChildDied, ChildProcess, Job
from hbb2obb_gui.core.progress import Progress, Step, Unit

ANYWHERE = pytest.mark.parametrize("child", [None, ChildProcess(grace=60)], ids=["thread", "child"])


def echo(channel):
    print("a library's chatter")
    channel("Echoing", 1, 2, Unit.BYTES)
    channel.notice("A notice.")
    for message in iter(channel.inbox.get, "enough"):
        channel.send(message)
    return "done"


def fail(what, channel):
    if what == "die":
        os._exit(7)
    raise {"input": InputError("Mend line 3."), "bug": KeyError("x")}[what]


def wait(channel):
    while True:
        channel.check()
        time.sleep(0.01)


def ignore_cancelling(channel):
    time.sleep(100)


@ANYWHERE
def test_large_messages_go_both_ways_whatever_the_job_prints(tmp_path, monkeypatch, child):
    (tmp_path / "pickle.py").write_text("raise SystemExit", newline="")
    monkeypatch.chdir(tmp_path)
    heard, messages = [], [bytes(5_000_000), "né\udcff", bytes(3_000_000)]
    progress = Progress(heard.append, heard.append)
    job = Job(echo, child, progress=progress, hear=heard.append, ended=lambda: heard.append("ended"))
    for message in (*messages, "enough"):
        job.send(message)
    assert job.wait(60)
    assert heard == [Step("Echoing", 1, 2, Unit.BYTES), "A notice.", *messages, "ended"]
    assert job.result() == "done"


@pytest.mark.parametrize(
    ("what", "kind", "words"),
    [
        ("input", InputError, "^Mend line 3.$"),
        ("bug", ReviewError, "Unexpected"),
        ("die", ChildDied, "status 7"),
    ],
)
def test_a_failure_arrives_in_words(what, kind, words):
    with pytest.raises(kind, match=words):
        Job(partial(fail, what), ChildProcess()).finish()


@ANYWHERE
def test_a_cancelled_job_says_so(child):
    job = Job(wait, child)
    job.cancel()
    with pytest.raises(Cancelled):
        job.finish()


def test_a_child_that_is_cut_off_tidies_up(tmp_path):
    job = Job(ignore_cancelling, ChildProcess(clean_up=(tmp_path / "tidied").touch))
    job.cancel()
    assert job.wait(60)
    assert (tmp_path / "tidied").exists()
    assert not psutil.pid_exists(job.process.pid)


def test_only_bytes_and_whole_runs_are_told_as_a_share():
    assert str(Step("Reading", 5, 20_000_000)) == "Reading: 5 of 20,000,000"
    assert str(Step("Downloading", 250, 1_000, Unit.BYTES, 30)) == "Downloading: 25%, about 30 s left"

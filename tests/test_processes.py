import os
import time

import psutil
import pytest

from hbb2obb_gui.core.errors import InputError, ReviewError
from hbb2obb_gui.core.processes import Child, ChildDied


def main(parent, what, marker=None):
    parent.listen(lambda: marker and marker.touch())
    print("a library's chatter")
    if what == "echo":
        for message in iter(parent.inbox.get, "enough"):
            parent.send(message)
        return "done"
    if what == "die":
        os._exit(7)
    if what == "wait":
        parent.send("waiting")
        time.sleep(100)
    raise {"input": InputError("Mend line 3."), "bug": KeyError("x")}[what]


def ended(*arguments, **options):
    child = Child("tests.test_processes", *arguments, **options)
    assert child.wait(60)
    return child


def test_large_messages_go_both_ways_whatever_the_child_prints(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit", newline="")
    monkeypatch.chdir(tmp_path)
    heard, messages = [], [bytes(5_000_000), "né\udcff", bytes(3_000_000)]
    child = Child("tests.test_processes", "echo", hear=heard.append, ended=lambda: heard.append("ended"))
    for message in (*messages, "enough"):
        child.send(message)
    assert child.wait(60)
    assert (heard, child.result()) == ([*messages, "ended"], "done")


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
        ended(what).result()


def test_a_cancelled_child_tidies_up(tmp_path):
    child = Child("tests.test_processes", "wait", tmp_path / "tidied")
    child.stop(grace=60)
    assert (tmp_path / "tidied").exists()
    assert not psutil.pid_exists(child.pid)

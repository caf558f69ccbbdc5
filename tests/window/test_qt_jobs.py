import gc
import weakref

from PySide6.QtCore import QObject

from hbb2obb_gui.core.jobs import ChildProcess, wait_for_threads
from hbb2obb_gui.ui.jobs import QtJob


def test_an_ended_job_lets_go_of_its_result(qtbot):
    owner, results = QObject(), []
    function = lambda channel: {"a closed review, or a dataset's counts"}  # noqa: E731
    QtJob(owner).start(function, lambda result: results.append(weakref.ref(result)))
    qtbot.waitUntil(lambda: bool(results))
    assert wait_for_threads(5)
    gc.collect()
    assert results[0]() is None


def test_a_result_that_is_on_its_way_is_dropped_when_another_function_starts(qtbot):
    owner, results = QObject(), []
    job = QtJob(owner)
    job.start(lambda channel: "first", results.append)
    assert wait_for_threads(5)
    job.start(lambda channel: "second", results.append)
    qtbot.waitUntil(lambda: not job.is_running)
    assert results == ["second"]


def test_a_process_that_cannot_start_is_a_failure(qtbot, tmp_path):
    owner = QObject()
    job = QtJob(owner)
    with qtbot.waitSignal(job.failed) as failure:
        job.start(print, child=ChildProcess(log=tmp_path / "missing" / "child.log"))
    assert "child.log" in failure.args[0] and not job.is_running

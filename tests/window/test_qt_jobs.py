import gc
import weakref

from PySide6.QtCore import QObject

from hbb2obb_gui.core.jobs import ChildProcess, wait_for_threads
from hbb2obb_gui.ui.jobs import QtJob


def test_an_ended_job_lets_go_of_its_result(qtbot):
    owner, results = QObject(), []
    job = QtJob(owner, lambda channel: {"a closed review, or a dataset's counts"})
    job.succeeded.connect(lambda result: results.append(weakref.ref(result)))
    job.start()
    qtbot.waitUntil(lambda: bool(results))
    assert wait_for_threads(5)
    gc.collect()
    assert results[0]() is None


def test_a_process_that_cannot_start_is_a_failure(qtbot, tmp_path):
    owner = QObject()
    job = QtJob(owner, print, ChildProcess(log=tmp_path / "missing" / "child.log"))
    with qtbot.waitSignal(job.failed) as failure:
        job.start()
    assert "child.log" in failure.args[0] and not job.is_running

"""The commands that run a network over the labels: `learn` and `orient`."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import replace

from hbb2obb_gui.cli.common import DatasetRequest, resumable, undo_hint, warn
from hbb2obb_gui.core.messages import with_flags
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.progress import Progress, progress_bars
from hbb2obb_gui.core.words import command_line
from hbb2obb_gui.tasks.learn.run import LearnOptions, learn_dataset
from hbb2obb_gui.tasks.orient.job import orient_dataset
from hbb2obb_gui.tasks.orient.segmenting import OrientOptions


def run_orient(request: DatasetRequest, options: OrientOptions) -> None:
    with resumable(), progress_bars() as progress:
        made = orient_dataset(request, replace(options, may_download=True), progress)
    print(made.text)
    folder = options.out or made.folder
    review = command_line([APP_NAME, request.data, "--hbb_dir", folder, "--order", "likely"])
    print(f"To review the fits: {review}")
    if made.point:
        print(undo_hint(replace(request, hbb_dir=folder, map_path=None), request.dataset(), made.point))


def run_learn(request: DatasetRequest, options: LearnOptions) -> None:
    with resumable(), _stopping_on_terminate(), progress_bars() as bars:
        summary = learn_dataset(request, options, Progress(bars.show, warn))
    print(with_flags(summary.text))


@contextlib.contextmanager
def _stopping_on_terminate() -> Iterator[None]:
    """Treat SIGTERM as Ctrl+C, so that the trainers are stopped and their temporary dataset is removed."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield

"""The commands that run a network over the labels: `learn` and `orient`."""

import argparse
import contextlib
import json
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace

from tqdm import tqdm

from hbb2obb_gui.cli.common import DatasetRequest, resumable, undo_hint, worded
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.core.options import Switch, option
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.words import command_line
from hbb2obb_gui.tasks.learn.job import learn_dataset
from hbb2obb_gui.tasks.learn.progress import Forecast, Reporter
from hbb2obb_gui.tasks.learn.run import LearnOptions
from hbb2obb_gui.tasks.orient.job import orient_dataset
from hbb2obb_gui.tasks.orient.models import OrientOptions, SamChoice

Display = tuple[Callable[[Forecast], None], Callable[[str], None]]  # Shows progress; shows a warning.


def run_orient(request: DatasetRequest, options: OrientOptions) -> None:
    model = SamChoice(options.sam_model, options.models_dir, options.device, may_download=True)
    with resumable(), progress_bars() as progress:
        made = orient_dataset(request, options.out, model, progress)
    print(made.text)
    folder = options.out or made.folder
    review = command_line([APP_NAME, request.data, "--hbb_dir", folder, "--order", "likely"])
    print(f"To review the fits: {review}")
    if made.point:
        print(undo_hint(replace(request, hbb_dir=folder, map_path=None), request.dataset(), made.point))


@dataclass(frozen=True)
class _Display:
    progress_lines: bool = option(False, Switch(), argparse.SUPPRESS)


def run_learn(request: DatasetRequest, options: LearnOptions, display: _Display) -> None:
    with (
        resumable(),
        _stopping_on_terminate(),
        _lines() if display.progress_lines else _bar() as (show, warn),
    ):
        summary = learn_dataset(request, options, Reporter(60 * options.minutes, show, warn))
    print(summary.text)


@contextlib.contextmanager
def _stopping_on_terminate() -> Iterator[None]:
    """Treat SIGTERM as Ctrl+C, so that the trainers are stopped and their temporary dataset is removed."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield


@contextlib.contextmanager
def _bar() -> Iterator[Display]:
    layout = "{percentage:3.0f}%|{bar:24}| {desc}"
    interval = 0.2 if sys.stderr.isatty() else 30  # In a log file it is redrawn seldom.
    with tqdm(total=1.0, bar_format=layout, mininterval=interval, miniters=0, leave=False) as bar:

        def show(report: Forecast) -> None:
            left = tqdm.format_interval(report.seconds_left)
            bar.set_description_str(f"{left} left. {report.text}", refresh=False)
            bar.n = report.done
            bar.update(0)

        yield show, lambda message: tqdm.write(f"warning: {worded(message)}", file=sys.stderr)


@contextlib.contextmanager
def _lines() -> Iterator[Display]:
    """One JSON object a line. A warning repeats the last line, with a `warning` key."""
    last = Forecast(0.0, 0, "Starting")

    def show(report: Forecast) -> None:
        nonlocal last
        last = report
        print(json.dumps(asdict(report)), file=sys.stderr, flush=True)

    yield show, lambda text: print(json.dumps(asdict(last) | {"warning": text}), file=sys.stderr, flush=True)

"""`learn`: train a detector on the labels under review, and remember its held-out detections."""

import argparse
import contextlib
import json
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, fields

from tqdm import tqdm

from hbb2obb_gui.cli.options import add_dataset_options, dataset_request, number_within
from hbb2obb_gui.cli.terminal import add_option, resumable
from hbb2obb_gui.detector.learn.base import DEFAULT_BASE, RANDOM
from hbb2obb_gui.detector.learn.scale import MOST_IMGSZ
from hbb2obb_gui.tasks.learn.job import learn_dataset
from hbb2obb_gui.tasks.learn.progress import Forecast, Reporter
from hbb2obb_gui.tasks.learn.run import LearnOptions

Display = tuple[Callable[[Forecast], None], Callable[[str], None]]  # Shows progress; shows a warning.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_options(parser)
    group = parser.add_argument_group("learning")
    group.add_argument(
        "--minutes",
        type=number_within(float, 0.01, 100_000),
        default=20,
        metavar="M",
        help="the time for everything (default: %(default)s)",
    )
    group.add_argument(
        "--folds",
        type=number_within(int, 2),
        metavar="K",
        help="how many models (default: 2, or 4 given time)",
    )
    group.add_argument(
        "--model",
        "-m",
        metavar="BASE",
        help=f"a YOLO to start from, or '{RANDOM}' (default: {DEFAULT_BASE}, downloaded once)",
    )
    group.add_argument(
        "--imgsz",
        type=number_within(int, 64, MOST_IMGSZ),
        metavar="N",
        help="the long side at which the model sees an image (default: by the size of the boxes)",
    )
    group.add_argument("--device", metavar="D", help="cpu, mps or a CUDA index (default: a GPU if any)")
    add_option(group, "--models_dir", metavar="DIR", help="where BASE is looked for and downloaded")
    add_option(group, "--trust_model", action="store_true", help="let BASE run its own code")
    add_option(group, "--progress_lines", action="store_true", help=argparse.SUPPRESS)  # For scripts.


def run(args: argparse.Namespace) -> int:
    options = LearnOptions(**{each.name: getattr(args, each.name) for each in fields(LearnOptions)})
    with resumable(), _stopping_on_terminate(), _lines() if args.progress_lines else _bar() as (show, warn):
        summary = learn_dataset(dataset_request(args), options, Reporter(60 * args.minutes, show, warn))
    print(summary.text)
    return 0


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

        yield show, lambda message: tqdm.write(f"warning: {message}", file=sys.stderr)


@contextlib.contextmanager
def _lines() -> Iterator[Display]:
    """One JSON object a line. A warning repeats the last line, with a `warning` key."""
    last = Forecast(0.0, 0, "Starting")

    def show(report: Forecast) -> None:
        nonlocal last
        last = report
        print(json.dumps(asdict(report)), file=sys.stderr, flush=True)

    yield show, lambda text: print(json.dumps(asdict(last) | {"warning": text}), file=sys.stderr, flush=True)

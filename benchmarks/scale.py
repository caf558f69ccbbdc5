"""Time and memory of a scan of predictions and of a report, on a small and on a large generated dataset.

Targets: ten times the images take at most twelve times as long, in under 1 GB. Each run is a new process,
with no store. Exits 1 where a target is missed.
"""

import argparse
import contextlib
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from large_dataset import BOXES_PER_IMAGE, make_large_dataset

from hbb2obb_gui.cli.detecting import prepare_source
from hbb2obb_gui.cli.main import main as command
from hbb2obb_gui.index.build import list_images, survey_all
from hbb2obb_gui.index.index import FindingIndex
from hbb2obb_gui.paths import STORE_FOLDER
from hbb2obb_gui.progress import SILENT
from hbb2obb_gui.review.opening import Request, open_session

TASKS = ("scan", "json", "html", "text", "csv", "pdf")
MOST_GROWTH = 1.2  # Of the time an image.
MOST_MEGABYTES = 1_000


def measure(task: str, data: Path, predictions: Path) -> dict[str, float]:
    """Starting Python and importing are left out, as they would flatter the ratio."""
    start, start_cpu = time.perf_counter(), time.process_time()
    if task == "scan":
        with open_session(Request(data, predictions=predictions), print) as session:
            prepare_source(session)
            survey = FindingIndex(session)
            survey.add_images(list_images(session, SILENT))
            for _ in survey_all(session, survey, SILENT):
                pass
    else:
        with tempfile.TemporaryDirectory() as scratch:
            options = ["--predictions", str(predictions), "--format", task, "--out", f"{scratch}/report"]
            if status := command(["report", str(data), *options]):
                raise SystemExit(status)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"wall": time.perf_counter() - start, "cpu": time.process_time() - start_cpu, "mb": peak / 1e6}


def in_new_process(task: str, data: Path, predictions: Path) -> dict[str, float]:
    shutil.rmtree(data / STORE_FOLDER, ignore_errors=True)
    child = subprocess.run(
        [sys.executable, __file__, "--measure", task, data, predictions], capture_output=True, text=True
    )
    if child.returncode:
        raise SystemExit(child.stderr)
    return json.loads(child.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--images", type=int, nargs=2, default=[10_000, 100_000], metavar=("FEW", "MANY"))
    parser.add_argument(
        "--tasks", nargs="+", choices=TASKS, default=TASKS[:2], help="a scan, or a report's form"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the datasets there, for the next run")
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(json.dumps(measure(args.measure[0], *map(Path, args.measure[1:]))))
        return 0
    (few, many), missed = args.images, False
    limit = MOST_GROWTH * many / few
    with contextlib.nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as folder:
        datasets = [make_large_dataset(Path(folder) / str(images), images) for images in args.images]
        print("task    images      boxes  seconds  CPU seconds  CPU ms an image  peak MB")
        for task in args.tasks:
            runs = [in_new_process(task, *dataset) for dataset in datasets]
            for images, run in zip(args.images, runs, strict=True):
                print(
                    f"{task:5}{images:9,}{images * BOXES_PER_IMAGE:11,}{run['wall']:9.1f}{run['cpu']:13.1f}"
                    f"{1000 * run['cpu'] / images:17.2f}{run['mb']:9.0f}"
                )
            growth = runs[1]["wall"] / runs[0]["wall"]
            met = growth <= limit and runs[1]["mb"] < MOST_MEGABYTES
            missed |= not met
            print(f"{task:5} grows {growth:.1f}-fold, of {limit:.1f} allowed: {'met' if met else 'MISSED'}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

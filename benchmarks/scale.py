"""The stored index and the window on large datasets, beside release 1.1.0 in the same run.

    xvfb-run -a -s "-screen 0 1920x1080x24" python benchmarks/scale.py --keep DIR

The release comes from this repository's history, and is driven by its own probe. Each run is a new process.
Linux only. `million` needs 10 GB of disk. Exits 1 where a target is missed.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import window_data as data
from large_dataset import make_large_dataset
from numpy import median
from window import HERE, run_case
from window_targets import FRAME_MS, HEADER, Row, fits, ms, within

from hbb2obb_gui.core.paths import STORE_FOLDER

RELEASE, RELEASE_NAME = "02695b6", "1.1.0"
MOST_SLOWER = 1.1
CASES = ("launch", "accept", "large", "million")
MOST_STALL_MS = 50
CROWD = 2_000


class Bench:
    """One method for each of CASES. Each gives rows of the table."""

    def __init__(self, args, scratch):
        self._args, self._scratch, self._songdo = args, scratch, args.shared / "data" / "songdo"
        self._ours, self._release = HERE.parent, scratch / "release"
        with tarfile.open(
            fileobj=io.BytesIO(subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent))
        ) as tree:
            tree.extractall(self._release, filter="data")

    def launch(self):
        frames = data.frames(self._scratch / "frames", self._songdo)
        bare, ours, release = self._in_turn("launch", lambda name: [frames], bare=True)
        work = "launch to the first image"
        yield within(work, ours["launch"], "a bare window", bare["launch"], 3)
        yield within(work, ours["launch"], RELEASE_NAME, release["launch"], MOST_SLOWER)

    def accept(self):
        _, ours, release = self._in_turn(
            "decisions", lambda name: data.crowd(self._scratch / name, self._songdo, CROWD)
        )
        took, theirs = (median(each["decision"][::2]) for each in (ours, release))  # The others are rejects.
        work = f"an accept among {CROWD:,} boxes and detections, key to paint"
        yield Row(
            work, ms(took), f"{RELEASE_NAME} {ms(theirs)}", f"under {FRAME_MS} ms", bool(took < FRAME_MS)
        )

    def large(self):
        count = self._args.images
        ours, release = (self._review(tree, count) for tree in (self._ours, self._release))
        for work, name, unit in (
            ("a first report", "first report", "s"),
            ("the same again", "second report", "s"),
            ("a second launch's complete queue", "complete", "s"),
            ("peak memory of the window and its child", "peak", "MiB"),
        ):
            figure, theirs = ours[name][0], release[name][0]
            beside = f"{RELEASE_NAME} {theirs:,.1f} {unit}: {figure / theirs:.2f}×"
            target, is_met = f"at most {MOST_SLOWER}×", figure / theirs <= MOST_SLOWER
            yield Row(f"{count:,} images: {work}", f"{figure:,.1f} {unit}", beside, target, is_met)
        first = self._window(self._ours, count, fresh=True)
        stall, theirs = max(ours["stall"] + first["stall"]), max(release["stall"])
        yield Row(f"{count:,} images: a first launch's complete queue", f"{first['complete'][0]:.1f} s")
        work = f"{count:,} images: the longest stall of both launches"
        yield Row(
            work,
            ms(stall),
            f"{RELEASE_NAME} {ms(theirs)}",
            f"under {MOST_STALL_MS} ms",
            stall < MOST_STALL_MS,
        )

    def million(self):
        counts, sizes, runs = (self._args.images, 10 * self._args.images), [], []
        for count in counts:
            runs.append(self._window(self._ours, count, fresh=True))
            sizes.append((self._dataset(count).root / STORE_FOLDER / "index.sqlite").stat().st_size / 1e6)
        (few, many), name, peer = runs, f"{counts[1]:,} images", f"{counts[0]:,}"
        yield within(f"{name}: first image", many["launch"], peer, few["launch"], 1.25)
        yield within(f"{name}: a decision in the queue", many["decision"], peer, few["decision"], 1.25)
        for work, small, large, unit in (
            ("filling the index", few["complete"][0], many["complete"][0], "s"),
            ("the index's file", *sizes, "MB"),
        ):
            beside = f"{peer} {small:,.0f} {unit}: {large / small:.1f}×"
            yield Row(f"{name}: {work}", f"{large:,.0f} {unit}", beside, "at most 12×", large / small <= 12)
        yield Row(f"{name}: longest stall", ms(many["stall"][0]), f"{peer} {ms(few['stall'][0])}")
        yield fits(f"{name}: peak memory of the window and its child", many["peak"][0], 2)

    def _in_turn(self, case, arguments_for, bare=False):
        """Each side's first run is left out: it compiles, and fills the system's file cache."""
        results = [defaultdict(list) for _ in range(3)]
        for run in range(self._args.runs + 1):
            if bare:
                run_case(self._ours, "bare", into=results[0] if run else None)
            for side, tree in enumerate((self._ours, self._release), start=1):
                arguments = arguments_for(f"{case}-{run}-{side}")
                shutil.rmtree(arguments[0] / STORE_FOLDER, ignore_errors=True)
                run_case(tree, case, *arguments, into=results[side] if run else None)
        return results

    def _dataset(self, count):
        return make_large_dataset((self._args.keep or self._scratch) / str(count), count)

    def _review(self, tree, count):
        """Two reports, the first with no store, and then the window."""
        root, predictions = self._dataset(count)
        shutil.rmtree(root / STORE_FOLDER, ignore_errors=True)
        times = {}
        for file in (
            file
            for folder in (root / "images", root / "labels_hbb", predictions)
            for file in folder.iterdir()
        ):
            file.read_bytes()  # Both sides start with the files in the system's cache.
        for name in ("first report", "second report"):
            command = ["report", root, "--predictions", predictions, "--out", self._scratch / "report.json"]
            start = time.monotonic()
            subprocess.run(
                [sys.executable, "-m", "hbb2obb_gui", *command], cwd=tree, check=True, capture_output=True
            )
            times[name] = [time.monotonic() - start]
        return self._window(tree, count, fresh=False) | times

    def _window(self, tree, count, fresh):
        root, predictions = self._dataset(count)
        if fresh:
            shutil.rmtree(root / STORE_FOLDER, ignore_errors=True)
        return run_case(tree, "scale", root, "--predictions", predictions, images=count)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--shared", type=Path, default=HERE.parents[1] / "shared")
    parser.add_argument("--runs", type=int, default=7, help="processes for `launch` and `accept`")
    parser.add_argument("--images", type=int, default=100_000, help="for `large`; `million` has ten times it")
    parser.add_argument(
        "--keep", type=lambda text: Path(text).absolute(), metavar="DIR", help="keep the datasets there"
    )
    args = parser.parse_args()
    if not os.environ.get("DISPLAY"):
        parser.error("there is no display. Run it under xvfb-run, as --help shows.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # As for a user, Python compiles once.
    missed = False
    print(HEADER, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        for case in args.only:
            for row in getattr(bench, case)():
                missed |= row.met is False
                print(row, flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

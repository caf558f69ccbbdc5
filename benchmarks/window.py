"""The window's speed and memory, beside a bare PySide6 window, cv2.imread and labelme.

    xvfb-run -a -s "-screen 0 1920x1080x24" python benchmarks/window.py --labelme_python PYTHON

Each run is a new process, started by the real entry point, with no store and no settings. The window is
1600 x 900, and a timer stops when the canvas has painted the image with its boxes. Figures are medians
unless they say otherwise. Linux only. Exits 1 where a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import window_data as data
import window_targets as targets

from hbb2obb_gui.core.paths import STORE_FOLDER

HERE = Path(__file__).resolve().parent
SMALL_IMAGES = 10_000  # As in labelme's benchmark.
CASES = ("speed", "labelme", "busy", "memory", "orthophoto")


class Bench:
    """One method for each of CASES. Each gives rows of the table."""

    def __init__(self, args, scratch):
        self._args, self._scratch, self._songdo = args, scratch, args.shared / "data" / "songdo"
        self._frames = data.frames(scratch / "frames", self._songdo)
        self._run("frames", self._frames)  # Unmeasured: it fills the system's file cache.

    def speed(self):
        found = data.predictions(self._scratch / "predictions", self._frames)
        bare, ours, decisions = defaultdict(list), defaultdict(list), defaultdict(list)
        for run in range(self._args.runs):
            self._run("bare", into=bare)
            self._run("frames", self._frames, into=ours)
            edited = data.frames(self._scratch / f"edited{run}", self._songdo)
            self._run("decisions", edited, "--predictions", found, into=decisions)
        return targets.speed(ours, bare, decisions)

    def labelme(self):
        args, peer = self._args, None
        dense = data.dense(self._scratch / "dense", self._songdo)
        many = data.many(self._scratch / "many", self._songdo, SMALL_IMAGES)
        frames, others = defaultdict(list), defaultdict(list)
        for _ in range(args.runs):
            self._run("frames", self._frames, into=frames)
            self._run("dense", dense, into=others, boxes=data.DENSE_BOXES)
            shutil.rmtree(many / STORE_FOLDER, ignore_errors=True)
            self._run("many", self._frames, into=others, folder=str(many), images=SMALL_IMAGES)
        if args.labelme_python:
            folders = (self._songdo / "images", self._songdo / "labels_hbb")
            script = args.labelme_script or args.shared / "peers" / "bench_labelme.py"
            peer = json.loads(_output(args.labelme_python, script, *folders, "--runs", min(args.runs, 3)))
        return targets.labelme(others | frames, peer)

    def busy(self):
        """A YOLOv8s at imgsz 1920, as in detection.py, which has yet to be converted."""
        weights, count = self._scratch / "yolov8s.pt", self._args.detections
        _output(sys.executable, "-c", "import detection, sys; detection.make_weights(sys.argv[1])", weights)
        frames = data.frames(self._scratch / "busy", self._songdo, count + 5, distinct=True)
        model = ("--model", weights, "--imgsz", 1920, "--device", "cpu", "--class_map", "0=0,1=1,2=2,3=3")
        return targets.busy(self._run("busy", frames, *model, detections=count))

    def memory(self):
        frames = data.frames(self._scratch / "long", self._songdo, self._args.frames)
        return targets.memory(self._run("long_review", frames))

    def orthophoto(self):
        side = self._args.side
        folder = data.orthophoto(self._scratch / "orthophoto", self._songdo, side)
        return targets.orthophoto(self._run("orthophoto", folder), side)

    def _run(self, case, *arguments, into=None, **options):
        if arguments:
            shutil.rmtree(arguments[0] / STORE_FOLDER, ignore_errors=True)
        return run_case(HERE.parent, case, *arguments, into=into, **options)


def run_case(tree, case, *arguments, into=None, **options):
    """One of window_cases.py, with the package and the probe of the source tree `tree`."""
    samples = defaultdict(list) if into is None else into
    with tempfile.TemporaryDirectory() as home:
        folders = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
        environment = os.environ | dict.fromkeys(folders, home) | {"PYTHONPATH": str(tree)}
        probe = tree / "benchmarks" / "window_probe.py"
        printed = _output(
            sys.executable, probe, case, time.monotonic(), json.dumps(options), *arguments, env=environment
        )
    for name, values in json.loads(printed.splitlines()[-1]).items():
        samples[name] += values
    return samples


def _output(*command, env=None):
    child = subprocess.run(list(map(str, command)), env=env, cwd=HERE, capture_output=True, text=True)
    if child.returncode:
        raise SystemExit(f"{' '.join(map(str, command[1:3]))} failed:\n{child.stderr[-3000:]}")
    return child.stdout


def main():
    def path(text):
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--shared", type=path, default=HERE.parents[1] / "shared")
    parser.add_argument("--labelme_python", type=path, help="a Python that has labelme 7.9")
    parser.add_argument("--labelme_script", type=path, help="default: SHARED/peers/bench_labelme.py")
    parser.add_argument("--runs", type=int, default=5, help="processes for each quick case (labelme: 3)")
    parser.add_argument("--detections", type=int, default=15, help="busy: the frames to detect on")
    parser.add_argument("--frames", type=int, default=1_000, help="memory: the 4K images to go through")
    parser.add_argument("--side", type=int, default=20_000, help="orthophoto: its width and height")
    args = parser.parse_args()
    if not os.environ.get("DISPLAY"):
        parser.error("there is no display. Run it under xvfb-run, as --help shows.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # As for a user, and for labelme, Python compiles once.
    missed = False
    print(targets.HEADER, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        for case in args.only:
            for row in getattr(bench, case)():
                missed |= row.met is False
                print(row, flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

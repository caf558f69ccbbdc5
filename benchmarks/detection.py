"""Detection on a CPU beside hbb2obb: frames per second, start-up, memory, and agreement.

Speed is that of a YOLOv8s with four classes and random weights, at imgsz 1920 on the Songdo frames, from
file to boxes. Agreement is that of songdo-nano.pt. Each measurement has a process of its own, since
either library changes its process's thread settings. Needs Linux or macOS.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMGSZ = 1920


def make_weights(path):
    import torch
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    torch.save({"model": DetectionModel("yolov8s.yaml", nc=4, verbose=False).half(), "train_args": {}}, path)


def run_hbb2obb(weights, frames):
    import cv2
    from hbb2obb.detector import detect_hbb

    for frame in frames:
        yield detect_hbb(cv2.imread(str(frame)), weights, imgsz=IMGSZ, device="cpu")


def run_ours(weights, frames, fast):
    from functools import partial

    from hbb2obb_gui.core.progress import Progress
    from hbb2obb_gui.dataset.images import read_image
    from hbb2obb_gui.detector.engine import Engine
    from hbb2obb_gui.detector.settings import DetectorSettings

    settings = DetectorSettings(weights, imgsz=IMGSZ, device="cpu", fast=fast)
    progress = Progress(notice=lambda text: print(text, file=sys.stderr))
    engine = Engine(settings, progress, wait_for_export=True, sample_images=lambda: sorted(set(frames)))
    for _, found in engine.detect_many((frame, partial(read_image, frame)) for frame in frames):
        yield found.rows(scores=True)


def worker(side, weights, *files):
    """Prints each frame's rows, and the time per frame after the first."""
    if side == "make":
        return make_weights(weights)
    frames = [Path(file) for file in files]
    results = run_hbb2obb(weights, frames) if side == "hbb2obb" else run_ours(weights, frames, side == "fast")
    stamps, rows = zip(*((time.perf_counter(), found.tolist()) for found in results), strict=True)
    print(json.dumps({"seconds": (stamps[-1] - stamps[0]) / max(len(stamps) - 1, 1), "rows": rows}))


def launch(*command):
    """A process's output, its wall time in seconds, and its peak memory in MiB."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, stderr=errors)
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode()}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return output, time.perf_counter() - started, peak


def work(side, weights, *frames):
    output, _, _ = launch(sys.executable, __file__, "--worker", side, weights, *frames)
    return json.loads(output.splitlines()[-1]) if frames else None


def report_speed(weights, frames):
    peer = work("hbb2obb", weights, frames[-1], *frames * 2)["seconds"]
    print(f"hbb2obb: {peer:.2f} s a frame")
    for side, name, target in (("exact", "OpenVINO", 2.1), ("fast", "--fast", 3.5)):
        seconds = work(side, weights, frames[-1], *frames * 3)["seconds"]
        print(f"{name}: {seconds:.2f} s a frame, {peer / seconds:.2f}× hbb2obb's rate (target {target}×)")


def report_start(weights, frame, scratch):
    """Both commands, on one image that neither has seen, with the model already converted."""
    programs = Path(sys.executable).parent
    options = ["--model", weights, "--imgsz", IMGSZ, "--device", "cpu"]
    runs = []
    for attempt in range(2):
        ours, theirs = (scratch / f"{name}-{attempt}" / "images" for name in ("ours", "theirs"))
        for folder in (ours, theirs):
            folder.mkdir(parents=True)
            shutil.copyfile(frame, folder / frame.name)
        our_run = launch(programs / "hbb2obb-review", "detect", ours.parent, *options)
        runs.append(our_run[1:] + launch(programs / "hbb2obb-detect", theirs, *options)[1:])
    seconds, peak, peer_seconds, peer_peak = (min(column) for column in zip(*runs, strict=True))
    share = seconds / peer_seconds
    print(f"first detections: {seconds:.2f} s of {peer_seconds:.2f} s = {share:.2f} (target 0.33)")
    print(f"peak memory: {peak:.0f} MiB of {peer_peak:.0f} MiB = {peak / peer_peak:.2f} (target 0.5)")


def report_agreement(weights, frames):
    import numpy as np

    from hbb2obb_gui.core.boxes import Boxes
    from hbb2obb_gui.detector.runtimes.quantization import count_kept

    expected, exact, fast = (
        np.array(
            [[*row, index] for index, rows in enumerate(work(side, weights, *frames)["rows"]) for row in rows]
        )
        for side in ("hbb2obb", "exact", "fast")
    )
    exact = exact[exact[:, 5] > 0.25]
    if exact.shape != expected.shape:
        sys.exit(f"OpenVINO gave {len(exact)} detections, and hbb2obb {len(expected)}.")
    errors = np.abs(exact - expected).max(axis=0)
    print(
        f"OpenVINO: the same {len(exact)} detections, within {errors[1:5].max():.4f} px (target 0.5)"
        f" and {errors[5]:.6f} in confidence (target 0.002)"
    )
    counts = [
        count_kept(*(Boxes.from_rows(rows[rows[:, 6] == i]) for rows in (expected, fast)))
        for i in range(len(frames))
    ]
    kept, total = np.sum(counts, axis=0)
    print(f"--fast: kept {kept} of {total} detections above confidence 0.5 = {kept / total:.1%} (target 97%)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--only", choices=["speed", "start", "agreement"])
    parser.add_argument("--worker", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return worker(*args.worker)
    frames = sorted((args.shared / "data" / "songdo" / "images").glob("*.jpg"))
    if not frames:
        parser.error(f"the Songdo frames are not in {args.shared}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=folder)
        os.environ.update(XDG_CACHE_HOME=folder, XDG_CONFIG_HOME=folder)
        weights = scratch / "random-s.pt"
        if args.only != "agreement":
            work("make", weights)
            started = time.perf_counter()
            work("exact", weights, frames[0])
            print(f"the very first launch, with its conversion: {time.perf_counter() - started:.1f} s")
        if args.only in (None, "speed"):
            report_speed(weights, frames)
        if args.only in (None, "start"):
            report_start(weights, frames[0], scratch)
        if args.only in (None, "agreement"):
            report_agreement(args.shared / "models" / "songdo-nano.pt", frames)


if __name__ == "__main__":
    main()

"""Recall and time of --tile beside SAHI: songdo-nano.pt at imgsz 640 on the 4K Songdo frames.

Both get the same tiles' size and overlap, confidence 0.25, and decoded frames. SAHI runs at its defaults,
which add a pass over the whole frame, and without that pass. Each has a process of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from hbb2obb_gui.core.geometry import match_greedily, to_corners

IMGSZ, CONF, OVERLAP = 640, 0.25, 0.2


def our_detector(weights, **choices):
    from hbb2obb_gui.core.progress import SILENT
    from hbb2obb_gui.detector.engine import Engine
    from hbb2obb_gui.detector.settings import DetectorSettings

    settings = DetectorSettings(str(weights), imgsz=IMGSZ, tile_overlap=OVERLAP, device="cpu", **choices)
    engine = Engine(settings, SILENT, wait_for_export=True)

    def detect(image):
        found = engine.detect(image)
        return found[found.scores >= CONF].corners

    return detect


def sahi_detector(weights, tile, whole_frame):
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=str(weights), confidence_threshold=CONF, image_size=IMGSZ, device="cpu"
    )
    slicing = {"slice_height": tile, "slice_width": tile, "perform_standard_pred": whole_frame}
    slicing |= {"overlap_height_ratio": OVERLAP, "overlap_width_ratio": OVERLAP, "verbose": 0}

    def detect(image):
        result = get_sliced_prediction(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), model, **slicing)
        return np.array([found.bbox.to_xyxy() for found in result.object_prediction_list]).reshape(-1, 4)

    return detect


CONTENDERS = {
    "no tiles": lambda weights, tile: our_detector(weights),
    "--tile": lambda weights, tile: our_detector(weights, tile=tile),
    "--tile --runtime torch": lambda weights, tile: our_detector(weights, tile=tile, runtime="torch"),
    "SAHI": lambda weights, tile: sahi_detector(weights, tile, True),
    "SAHI, tiles alone": lambda weights, tile: sahi_detector(weights, tile, False),
}


def measure(name, shared, tile):
    songdo = shared / "data" / "songdo"
    frames = sorted((songdo / "images").glob("*.jpg"))
    images = [cv2.imread(str(frame)) for frame in frames]
    detect = CONTENDERS[name](shared / "models" / "songdo-nano.pt", tile)
    detect(images[0])
    started = time.perf_counter()
    found = [detect(image) for image in images * 2]
    result = {"seconds": (time.perf_counter() - started) / len(found), "boxes": 0, "found": 0, "overlaps": []}
    for frame, corners in zip(frames, found, strict=False):
        truth = to_corners(np.loadtxt(songdo / "labels_hbb" / f"{frame.stem}.txt")[:, 1:5])
        result["overlaps"] += match_greedily(truth, corners, 0.5)[2].tolist()
        result["boxes"] += len(truth)
        result["found"] += len(corners)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--tile", type=int, default=1280, help="default: 1280, the scale the model knows")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return print(json.dumps(measure(args.worker, args.shared, args.tile)))
    print(
        "| detector | recall at IoU 0.5 | at 0.75 | unmatched detections | s a frame |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=folder, XDG_CACHE_HOME=folder
        )
        for name in CONTENDERS:
            output = subprocess.check_output([sys.executable, __file__, *sys.argv[1:], f"--worker={name}"])
            result = json.loads(output.splitlines()[-1])
            matched, tight = len(result["overlaps"]), sum(iou >= 0.75 for iou in result["overlaps"])
            recalls = " | ".join(f"{count} of {result['boxes']}" for count in (matched, tight))
            print(
                f"| {name} | {recalls} | {result['found'] - matched} | {result['seconds']:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()

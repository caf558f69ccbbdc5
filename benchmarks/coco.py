"""The window on one large COCO file, beside the same labels as YOLO text.

    xvfb-run -a -s "-screen 0 1920x1080x24" python benchmarks/coco.py FOLDER

Each image has 20 boxes with a polygon each: 20,000 images make a file of about 200 MB. Once the index is
complete, findings are decided in the queue's order, with Ctrl+S after every tenth. Linux only.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from large_dataset import CLASSES, SIZE, make_large_dataset
from window import run_case

from hbb2obb_gui.core.paths import STORE_FOLDER

POINTS = 26


def write_coco(root, file):
    turns = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    circle, images, annotations = np.column_stack([np.cos(turns), np.sin(turns)]) / 2, [], []
    for number, path in enumerate(sorted((root / "labels_hbb").iterdir())):
        images.append({"id": number, "file_name": f"{path.stem}.jpg", "width": SIZE[0], "height": SIZE[1]})
        for row in np.loadtxt(path, ndmin=2):
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": int(row[0]) + 1}
            box = np.append(row[1:3] - row[3:] / 2, row[3:]).round(2).tolist()
            mask = (circle * row[3:] + row[1:3]).round(2).ravel().tolist()
            annotations.append(ids | {"bbox": box, "iscrowd": 0, "segmentation": [mask]})
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)]
    file.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=20_000)
    args = parser.parse_args()
    root, predictions = make_large_dataset(args.folder, args.images)
    write_coco(root, file := args.folder / "instances.json")
    print(f"The COCO file has {file.stat().st_size / 1e6:.0f} MB.")
    runs = []
    for labels in (root / "labels_hbb", file):
        shutil.rmtree(root / STORE_FOLDER, ignore_errors=True)
        options = ("--hbb_dir", labels, "--predictions", predictions)
        runs.append(run_case(Path(__file__).parent.parent, "saving", root, *options, images=args.images))
    print(f"{'':42}{'YOLO':>9}{'COCO':>9}{'ratio':>7}")
    for title, name, summary in (
        ("launch to the first image, ms", "launch", max),
        ("launch to a complete index, s", "complete", max),
        ("a decision, median, ms", "decision", np.median),
        ("a decision, slowest, ms", "decision", max),
        ("longest stall while opening, ms", "opening", max),
        ("longest stall while deciding, ms", "stall", max),
        ("Ctrl+S to saved, median, ms", "save", np.median),
        ("kept in the store by the first save, kB", "kept", lambda kept: kept[0]),
        ("kept by each later save, kB", "kept", lambda kept: np.diff(kept).mean()),
        ("peak memory with the child, MiB", "peak", max),
    ):
        yolo, coco = (summary(run[name]) for run in runs)
        ratio = f" {coco / yolo:6.1f}" if yolo else ""  # A quick launch may have no stall.
        print(f"{title:42}{yolo:9.1f}{coco:9.1f}{ratio}")


if __name__ == "__main__":
    main()

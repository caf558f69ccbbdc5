"""How well `orient` fits and doubts, how fast it is beside plain torch, and how well boxes snap."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from ranking_data import print_table

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Box, Form
from hbb2obb_gui.core.geometry import iou, polygon_iou, to_corners
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.dataset.images import read_image
from hbb2obb_gui.dataset.labels.diff import match_boxes
from hbb2obb_gui.detector.segmenter.crops import Square
from hbb2obb_gui.detector.segmenter.sam import DEFAULT_SAM_MODEL, find_sam, sam_in_openvino, sam_in_torch
from hbb2obb_gui.detector.segmenter.segmenter import Segmenter
from hbb2obb_gui.review.opening import Request

BAD_IOU = 0.8


def labelled(root, folder=None):
    """Each image's name, pixels and boxes."""
    dataset = Request(root, hbb_dir=folder and root / folder).dataset()
    for image in dataset.iter_images():
        pixels = read_image(dataset.image_path(image))
        yield image, pixels, dataset.read_labels(image).boxes(pixels.shape[1::-1])


def oriented(data, scratch, name, truth_folder):
    """For each box: its image's number, the IoU of the upright box and of the fit, and the doubt."""
    root = shutil.copytree(data / name, scratch / name, copy_function=shutil.copyfile)
    for folder in (root, *filter(Path.is_dir, root.rglob("*"))):
        folder.chmod(0o755)
    out = root / "fitted"
    subprocess.run(
        [sys.executable, "-m", "hbb2obb_gui", "orient", root, "--out", out], capture_output=True, check=True
    )
    with open_review(root, hbb_dir=out, model="none") as review:
        fits = [each for each in review.findings() if each.kind == "fit"]
    rows = []
    for number, ((image, _, uprights), (*_, truth)) in enumerate(
        zip(labelled(data / name), labelled(data / name, truth_folder), strict=True)
    ):
        own = [each for each in fits if each.image == image]
        fit_of = match_boxes(truth, [Box(each.class_id, np.array(each.box)) for each in own], 0.01)
        for row, upright in sorted(match_boxes(truth, uprights, 0.01).items()):
            if row not in fit_of:  # A region to ignore.
                continue
            fit = own[fit_of[row]]
            answer = truth.at(row).outlined(Form.ORIENTED).outline.points
            shapes = (
                to_corners(uprights.bounds[upright])[[[0, 1], [2, 1], [2, 3], [0, 3]]],
                np.reshape(fit.points, (4, 2)),
            )
            rows.append([number, *polygon_iou(np.array(shapes), np.array([answer] * 2)), fit.priority])
    return np.array(rows)


def summary(title, rows):
    _, upright, fit, doubt = rows.T
    bad, fifth = fit < BAD_IOU, len(rows) // 5
    first = bad[np.argsort(-doubt, kind="stable")[:fifth]].sum()
    shuffled = np.mean([np.random.default_rng(seed).permutation(bad)[:fifth].sum() for seed in range(200)])
    shares = f"{(upright >= 0.9).mean():.0%}", f"{(fit >= 0.9).mean():.0%}"
    return [
        title,
        str(len(rows)),
        upright.mean(),
        fit.mean(),
        *shares,
        str(bad.sum()),
        str(first),
        f"{shuffled:.1f}",
    ]


def accuracy(data, _):
    table = []
    with tempfile.TemporaryDirectory() as folder:
        rows = oriented(data, Path(folder), "songdo", "labels_obb_gt")
        table += [summary("songdo", rows), summary("… its third frame", rows[rows[:, 0] == 2])]
        command = (
            Path(sys.executable).with_name("hbb2obb-eval"),
            data / "songdo/labels_obb_gt",
            Path(folder, "songdo/fitted"),
        )
        print(
            *re.findall(
                r".*(?:Average IoU|Above).*", subprocess.check_output([*command, "--no_bar"], text=True)
            ),
            sep="\n",
        )
        for name in ("obb-hit-uav", "obb-houses-courts"):
            rows = oriented(data, Path(folder), name, None)
            table += [summary(name, rows), summary("… every second image", rows[rows[:, 0] % 2 == 1])]
    head = [
        "set",
        "boxes",
        "upright",
        "fit",
        "upright at 0.9",
        "fit at 0.9",
        "under 0.8",
        "in the most doubtful fifth",
        "in a random one",
    ]
    print_table("Mean IoU with the true oriented boxes.", head, table)


def plain_torch(model):
    """Transformers' own model, on 8 x 8 crops packed into each picture of 1,024 px. It fits no rectangles."""
    import torch
    from transformers import Sam2Model, Sam2Processor

    sam, processor = Sam2Model.from_pretrained(model).eval(), Sam2Processor.from_pretrained(model)

    def segment(pixels, bounds):
        for start in range(0, len(bounds), 64):
            picture, prompts = np.zeros((1024, 1024, 3), np.uint8), []
            for number, box in enumerate(bounds[start : start + 64]):
                square, (top, left) = (
                    Square.around(box[:2], 1.4 * box[2:].max()),
                    np.multiply(divmod(number, 8), 128),
                )
                picture[top : top + 128, left : left + 128] = cv2.resize(square.cut_from(pixels), (128, 128))[
                    ..., ::-1
                ]
                prompts.append(
                    (128 * square.shares(to_corners(box).reshape(2, 2)) + (left, top)).ravel().tolist()
                )
            with torch.inference_mode():
                sam(
                    **processor(images=picture, input_boxes=[prompts], return_tensors="pt"),
                    multimask_output=False,
                )

    return segment


def speed(data, model):
    frames = [(pixels, boxes.bounds[:64]) for _, pixels, boxes in labelled(data / "songdo")][1:]
    contenders = {
        "OpenVINO": Segmenter(sam_in_openvino(model, SILENT)).fit,
        "OpenVINO in float32": Segmenter(sam_in_openvino(model, SILENT, "f32")).fit,
        "the same crops in torch": Segmenter(sam_in_torch(model, "cpu")).fit,
        "plain torch, 64 crops to a picture": plain_torch(model),
    }
    times = {}
    for name, run in contenders.items():
        run(frames[0][0], frames[0][1][:8])
        start = time.perf_counter()
        for frame in frames:
            run(*frame)
        times[name] = (time.perf_counter() - start) / sum(len(bounds) for _, bounds in frames)
    rows = [[name, f"{1000 * each:.0f} ms", each / max(times.values())] for name, each in times.items()]
    print_table("A box of Songdo's.", ["runtime", "time", "share of the slowest"], rows)


def snapping(data, model):
    segmenter, random, table = Segmenter(sam_in_openvino(model, SILENT)), np.random.default_rng(1), []
    for name, first in (("songdo", 2), ("aquarium", 40), ("txl-pbc", 40), ("hit-uav", 40)):
        rows = []
        for _, pixels, boxes in islice(labelled(data / name), first, first + 30):
            snapper = segmenter.snapper(pixels)
            for box in boxes.bounds[: 100 if name == "songdo" else 4]:
                growth = np.exp(random.normal(0.1, 0.15) + random.normal(0, 0.08, 2))
                loose = np.append(box[:2] + random.normal(0, 0.07, 2) * box[2:], box[2:] * growth)
                click, times = box[:2] + random.uniform(-0.12, 0.12, 2) * box[2:], [time.perf_counter()]
                found = []
                for ask, prompt in (
                    (snapper.in_box, loose),
                    (snapper.at_point, click),
                    (snapper.at_point, click + 1),
                ):
                    found.append(ask(prompt))
                    times.append(time.perf_counter())
                overlaps = [iou(each.corners, to_corners(box)) if each else 0 for each in found[:2]]
                rows.append([iou(to_corners(loose), to_corners(box)), *overlaps, *np.diff(times)])
        means = np.mean(rows, axis=0).tolist()
        table.append([name, str(len(rows)), *means[:3], *(f"{1000 * each:.0f} ms" for each in means[3:])])
    head = ["set", "boxes", "disturbed", "snapped", "clicked", "a snap", "a click", "again, 1 px off"]
    print_table("Mean IoU with the labelled box, and times.", head, table)


def main():
    cases = {each.__name__: each for each in (accuracy, speed, snapping)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    args = parser.parse_args()
    model = find_sam(DEFAULT_SAM_MODEL, None, SILENT, may_download=True)
    for name in args.cases:
        cases[name](args.shared / "data", model)


if __name__ == "__main__":
    main()

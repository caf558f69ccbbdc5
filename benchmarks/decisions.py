"""The cost of one decision, and of one image in a scan, with no window.

Times are the process's CPU time, beside the bare work that each step can't avoid: reading the label
file with `numpy.loadtxt`, and `merge_detections`.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from hbb2obb_gui.detector import merge_detections
from hbb2obb_gui.progress import SILENT
from hbb2obb_gui.review.detections import make_source
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.opening import Request, open_session
from hbb2obb_gui.review.session import Session

T = TypeVar("T")
DECISIONS = 40


def launch(root: Path, predictions: Path) -> Session:
    session = open_session(Request(root, predictions=predictions), print)
    source = make_source(session.settings, session.dataset, session.store, SILENT, interactive=False)
    source.prepare(False)
    session.use(source)
    return session


def median_ms(work: Callable[[T], object], inputs: Iterable[T]) -> float:
    times = []
    for each in inputs:
        start = time.process_time()
        work(each)
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def bare(session: Session, images: list[str], predictions: Path) -> float:
    def work(image: str) -> None:
        boxes = np.loadtxt(session.dataset.label_path(image), ndmin=2)
        merge_detections(boxes, np.loadtxt(predictions / session.dataset.mirrored(image), ndmin=2))

    return median_ms(work, images)


def decide(root: Path, count: int, verb: str) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    total = count + DECISIONS
    cells = rng.permutation(96 * 54)[:total]
    rows = np.c_[
        np.zeros(total), cells % 96 * 40 + 20, cells // 96 * 40 + 20, rng.uniform(20, 36, (total, 2))
    ]
    for folder in ("images", "labels_hbb", "found"):
        (root / folder).mkdir(parents=True)
    Image.new("L", (3840, 2160)).save(root / "images/a.png")
    np.savetxt(root / "labels_hbb/a.txt", rows[:count], "%d %.2f %.2f %.2f %.2f")
    np.savetxt(root / "found/a.txt", np.c_[rows, rng.uniform(0.3, 1, total)], "%d %.2f %.2f %.2f %.2f %.4f")
    with launch(root, root / "found") as session:
        review = session.review("images/a.png")

        def work(_: int) -> None:
            nonlocal review
            draft = Draft(review, session.settings.merge_iou)
            getattr(draft, verb)(int(review.undecided.argmax()))
            session.commit(verb, [draft.change()])
            review = session.review(review.image)

        return median_ms(work, range(DECISIONS)), bare(session, [review.image] * 9, root / "found")


def scan(folder: Path, data: Path) -> tuple[float, float]:
    predictions = data / "txl-pbc-predictions"
    root = shutil.copytree(data / "txl-pbc", folder, copy_function=shutil.copyfile)
    for each in (root, *root.rglob("*")):
        each.chmod(0o755)
    with launch(root, predictions) as session:
        images = list(session.dataset.iter_images()) * 3
        return median_ms(lambda image: session.review(image).undecided, images), bare(
            session, images, predictions
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    data = parser.parse_args().shared / "data"
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            f"{verb}, {count:,} boxes": decide(Path(scratch, f"{verb}{count}"), count, verb)
            for count in (100, 5000)
            for verb in ("accept", "reject")
        }
        if (data / "txl-pbc").is_dir():
            results["review of a txl-pbc image"] = scan(Path(scratch, "scan"), data)
    for name, (ours, floor) in results.items():
        print(f"{name:28}{ours:7.2f} ms   {ours / floor:5.2f}× reading and matching ({floor:.2f} ms)")


if __name__ == "__main__":
    main()

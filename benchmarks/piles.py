"""Time and memory for one image whose boxes all lie on each other, upright and oriented.

    python benchmarks/piles.py [--boxes 300 700 950 1400 5000]

The image has that many labels, and as many detections. `report` is the whole command. The other steps go
through the cursor, as the window's keys do, and include what it puts off until the result is on screen.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from hbb2obb_gui.core.boxes import Frame
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.review.cursor import meanwhile
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.cursor.editor import Editor
from hbb2obb_gui.review.cursor.events import Inputs
from hbb2obb_gui.review.index.index import Listed
from hbb2obb_gui.review.opening import Request, begin_review, prepare_source

IMAGE = "images/pile.jpg"
STEPS = ("open", "Ctrl+A, Enter", "nudge a box")


def write_pile(folder, count, oriented):
    rng = np.random.default_rng(0)

    def rows(score):
        for shift, angle in rng.random((count, 2)):
            frame = Frame(300 + 9 * shift, 240, 200, 100, angle)
            numbers = np.ravel(frame.outline.points) if oriented else frame[:4]
            yield f"0 {' '.join(f'{each:.2f}' for each in numbers)}{score}\n"

    for name in ("data/images", "data/labels_hbb", "found"):
        (folder / name).mkdir(parents=True)
    Image.new("RGB", (640, 480)).save(folder / "data" / IMAGE)
    (folder / "data/labels_hbb/pile.txt").write_text("".join(rows("")))
    (folder / "found/pile.txt").write_text("".join(rows(" 0.8")))


def report(folder):
    """The command's CPU seconds, its peak memory in MB, and how far the image was compared."""
    command = [sys.executable, "-m", "hbb2obb_gui", "report", "data", "--predictions", "found"]
    with (folder / "report.json").open("w") as out:
        process = psutil.Popen(
            [*command, "--format", "json"], cwd=folder, stdout=out, stderr=subprocess.DEVNULL
        )
        seconds = peak = 0
        while process.poll() is None:
            seconds, peak = sum(process.cpu_times()[:2]), max(peak, process.memory_info().rss)
            time.sleep(0.01)
    result = json.loads((folder / "report.json").read_text())
    compared = "all" if result["totals"]["matched"] else "labels alone" if result["findings"] else "refused"
    return seconds, peak / 1e6, compared


def edit(folder):
    """Yields each of STEPS once it is done. A refused image has only the first."""
    with begin_review(Request(folder / "data", predictions=folder / "found"), print) as session:
        prepare_source(session, SILENT)
        session.upkeep.take(Listed([IMAGE], True, []))
        cursor = Cursor(session, IMAGE, Inputs())
        editor = Editor(cursor)

        def nudge():
            cursor.select([0])
            editor.nudge(1, 0, False)

        def accept_all():
            cursor.select_all()
            editor.accept()

        for name, step in zip(STEPS, (cursor.catch_up, accept_all, nudge), strict=True):
            step()
            while session.upkeep.has_work:
                meanwhile.work(cursor)
            yield name
            if cursor.compared.document.locked:
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boxes", type=int, nargs="+", default=[300, 700, 950, 1_400, 5_000])
    print(f"| boxes | compared | `report` | {' | '.join(STEPS)} |\n{'|---' * (3 + len(STEPS))}|")
    for count in parser.parse_args().boxes:
        for form in ("upright", "oriented"):
            with tempfile.TemporaryDirectory() as name:
                write_pile(folder := Path(name), count, form == "oriented")
                seconds, peak, compared = report(folder)
                cells, start = dict.fromkeys(STEPS, ""), time.process_time()
                for step in edit(folder):
                    cells[step], start = f"{time.process_time() - start:.2f} s", time.process_time()
            row = f"{count:,} {form}", compared, f"{seconds:.1f} s, {peak:,.0f} MB", *cells.values()
            print(f"| {' | '.join(row)} |", flush=True)
    print("\nTimes are CPU seconds. Target: a few seconds, or a refusal at once.")


if __name__ == "__main__":
    main()

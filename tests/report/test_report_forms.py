import base64
import csv
import io
import json
import os
import shutil
import subprocess
import sys
import unicodedata
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from hbb2obb_gui.findings.kinds import CONFLICT, EXTRA, MISSED
from hbb2obb_gui.tasks.report import detector_sections, gathering, sections
from hbb2obb_gui.tasks.report.as_csv import TABLES
from tests.exchange.helpers import coco_text
from tests.report.street import decide, open_street
from tests.support import REPOSITORY, snapshot, write_files

MARKUP = "<img src=x onerror=alert(1)>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def odd_names(street):
    write_files(street, {"classes.txt": f"{MARKUP}\n=1+1\nred\x1b[31m\n"})


def test_text_has_every_part(report, street):
    with open_street(street) as session:
        decide(session, "images/a.png", CONFLICT, "accept")
        session.save()
        session.undo()
        session.save()
    status, out, _ = report()
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0 and rows[-1] == "0 of 6 findings decided, 6 undecided. 0 of 3 images done."
    assert {"3 6 0 0 6", "A wrong class? 0 1 0", "Car 2 1 0 1", "images/a.png 4 1 1 1 1 1 0 4"} <= set(rows)
    assert "No label has been changed." in rows and any(row.startswith("0.95-1.00 3") for row in rows)


def test_missed_and_extra_are_explained_wherever_they_are_shown(report, street):
    with open_street(street) as session:
        decide(session, "images/a.png", MISSED, "flag")
    parts = [part for part in report()[1].split("\n\n") if "Missed" in part or "Extra" in part]
    flags, detector, likeliest, images = parts
    assert "Missed: the detector sees nothing in this Bus box" in flags
    assert "Extra: the detector sees this Car, which has no box" in likeliest
    for table in (detector, images):
        assert "Missed: the detector sees nothing in a box that was drawn." in table
        assert "Extra: the detector sees an object that has no box." in table


def test_text_says_that_flags_are_cut_but_nothing_of_pictures(report, street, monkeypatch):
    monkeypatch.setattr(gathering, "MOST_CROPS", 1)
    with open_street(street) as session:
        for kind in (MISSED, EXTRA):
            decide(session, "images/a.png", kind, "flag")
    out = report()[1]
    assert "\n1 more flag is open." in out and "dashed" not in out


def test_html_lets_only_long_cells_wrap(report, street):
    write_files(street, {f"images/{'long' * 8}.png": None})
    html = report("--format", "html")[1]
    assert f'<td class="long">images/{"long" * 8}.png</td>' in html and "<td>images/a.png</td>" in html


def test_names_cannot_act_on_a_terminal_or_a_spreadsheet(report, odd_names):
    out = report()[1]
    assert "\x1b" not in out and "red\\x1b[31m" in out
    classes = list(csv.DictReader(io.StringIO(report("--table", "classes")[1])))
    assert [each["name"] for each in classes][:2] == [MARKUP, "'=1+1"]


def test_csv_is_one_rectangle_that_holds_every_table(report, report_json):
    header, *rows = csv.reader(io.StringIO(report("--format", "csv")[1]))
    assert {len(row) for row in rows} == {len(header)}
    records, whole = [dict(zip(header, row, strict=True)) for row in rows], report_json()
    for table in set(TABLES) - {"summary"}:
        assert sum(each["table"] == table for each in records) == len(whole[table])
        assert set(whole[table][0] if whole[table] else ()) - {"box", "detected_box", "findings"} <= {*header}
    misplaced = next(each for each in records if each["kind"] == "misplaced")
    assert [misplaced[key] for key in ("name", "xc", "detected_xc")] == ["Truck", "50.0", "66.0"]


def test_html_is_self_contained_and_keeps_names_as_text(report, street, tmp_path, odd_names):
    Image.new("RGB", (400, 300), (200, 30, 30)).save(street / "images/a.png")
    assert report("--out", tmp_path / "r.html")[:2] == (0, "")
    page = Page((tmp_path / "r.html").read_text("utf-8"))
    assert MARKUP in page.text and not {"img", "script", "link"} & {tag for tag, _ in page.tags}
    links = [value for _, attrs in page.tags for key, value in attrs.items() if key.endswith(("href", "src"))]
    anchors = {f"#{attrs['id']}" for _, attrs in page.tags if "id" in attrs}
    crops = [
        Image.open(io.BytesIO(base64.b64decode(each.split(",")[1]))) for each in links if each not in anchors
    ]
    assert len(crops) == 6
    assert sum(np.abs(np.subtract(crop.getpixel((150, 150)), (200, 30, 30))).max() < 6 for crop in crops) == 4
    assert sum(attrs.get("aria-label", "").startswith("Histogram") for _, attrs in page.tags) == 3


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler's pdftotext is not installed")
def test_pdf(report, tmp_path, odd_names, qapp):
    assert report("--out", tmp_path / "r.pdf")[0] == 0
    text = " ".join(
        subprocess.check_output(["pdftotext", "-raw", tmp_path / "r.pdf", "-"], text=True).split()
    )
    for part in (
        MARKUP,
        "0 of 6 findings decided",
        "Class confusion",
        "images/night/c.png",
        "What was fixed",
    ):
        assert part in unicodedata.normalize("NFKC", text)  # The font joins "fi".
    listed = subprocess.check_output(["pdfimages", "-list", tmp_path / "r.pdf"], text=True)
    assert [line.split()[2] for line in listed.splitlines()[2:]].count("image") == 6 + 3


@pytest.mark.parametrize("form", ["text", "json", "csv", "html", "pdf"])
def test_nothing_to_report_and_a_name_that_is_no_text(cli, tmp_path, form, qapp):
    name = os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "café"
    write_files(tmp_path, {f"d/images/{name}.png": None, f"p/{name}.txt": ""})
    options = ("--predictions", tmp_path / "p", "--format", form, "--fail_over", 0)
    assert cli("report", tmp_path / "d", *options, "--out", tmp_path / "out")[0] == 0
    assert (b"%PDF" if form == "pdf" else b"images/caf") in (tmp_path / "out").read_bytes()


def test_long_lists_say_that_they_are_cut_and_many_classes_are_listed(report, monkeypatch):
    monkeypatch.setattr(sections, "LISTED_ROWS", 2)
    monkeypatch.setattr(detector_sections, "MATRIX_CLASSES", 2)
    out = " ".join(report()[1].split())
    assert "These are 2 of 3." in out and "Labelled Detected Count Car Bus 1" in out


@pytest.mark.parametrize(
    "target",
    [
        "labels_hbb/a.txt",
        "labels_hbb/night/c.txt",
        "classes.txt",
        "data.yaml",
        "images/a.png",
        "images",
        ".hbb2obb-review/review.sqlite",
        "../guesses/a.txt",
    ],
)
def test_a_report_never_lands_on_the_dataset(report, street, target):
    before = snapshot(street.parent)
    status, _, err = report("--out", street / target)
    assert status == 2 and target.rpartition("/")[2] in err
    assert snapshot(street.parent) == before


@pytest.mark.parametrize("file", ["annotations.json", "images/a.json"], ids=["coco", "labelme"])
def test_a_json_report_replaces_an_earlier_one_but_never_labels(cli, tmp_path, file):
    shape = {"label": "cat", "shape_type": "rectangle", "points": [[10, 20], [40, 60]]}
    labelme = json.dumps({"shapes": [shape], "imagePath": "a.png", "imageWidth": 400, "imageHeight": 300})
    labels = labelme if file.startswith("images") else coco_text(["images/a.png"], [{}])
    root = write_files(tmp_path / "json", {"images/a.png": None, file: labels})
    command = "report", root, "--model", "none", "--out"
    assert cli(*command, root / file)[0] == 2 and (root / file).read_text() == labels
    assert cli(*command, root / "report.json")[0] == cli(*command, root / "report.json")[0] == 0


def test_usage(report, street):
    assert report("--format", "pdf")[0] == report("--table", "images", "--format", "json")[0] == 2
    assert json.loads(report("--format", "json", "--out", "-")[1])["totals"]["images"] == 3
    assert report("--out", street / "report.txt", "--fail_over", 0)[0] == 1
    assert (street / "report.txt").read_text("utf-8").startswith("Label review of data")


def test_only_pdf_needs_qt_and_predictions_need_no_torch(street, tmp_path):
    script = """
import sys
sys.modules["PySide6"] = sys.modules["torch"] = None
from hbb2obb_gui.cli.main import main
import hbb2obb_gui.cli.detect
print([main(["report", "data", "--predictions", "guesses", "--out", f"r.{x}"]) for x in sys.argv[1:]])
"""
    command = [sys.executable, "-c", script, "txt", "json", "csv", "html", "pdf"]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=environment)
    assert done.stdout.strip() == "[0, 0, 0, 0, 1]"
    assert "pip install PySide6" in done.stderr

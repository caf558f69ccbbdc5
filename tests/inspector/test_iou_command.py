import csv
import io
import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.findings.overlap import fields
from hbb2obb_gui.findings.overlap.measures import Overlap, Pair
from hbb2obb_gui.tasks.report.rendering import csv_text

GOOD = ("--pred", "120,90,320,260", "--truth", "150,110,340,280")


def figures(cli, *arguments):
    status, out, err = cli("iou", *arguments, "--format", "json")
    assert (status, err) == (0, "")
    return json.loads(out)


@pytest.mark.parametrize(
    ("pred", "truth", "expected"),
    [
        ("120,90,320,260", "150,110,340,280", (25500, 40800, 0.625, 0.601077, 0.769231)),
        ("50,60,180,200", "110,100,250,240", (7000, 30800, 0.227273, 0.082828, 0.370370)),
        ("40,40,140,160", "40,40,140,160", (12000, 12000, 1, 1, 1)),
        ("10,10,60,60", "100,100,180,180", (0, 8900, 0, -0.692042, 0)),
    ],
)
def test_the_four_examples(cli, pred, truth, expected):
    found = figures(cli, "--pred", pred, "--truth", truth)
    keys = ("intersection", "union", "iou", "giou", "dice")
    assert [found[key] for key in keys] == pytest.approx(expected, abs=1e-6)
    assert found["passed"] == (expected[2] >= 0.5)


@pytest.mark.parametrize(
    ("box_format", "pred", "truth"),
    [
        ("xyxy", "[120, 90, 320, 260]", "150 110 340 280"),
        ("xywh", "120,90,200,170", "150,110,190,170"),
        ("cxcywh", "220,175,200,170", "245,195,190,170"),
    ],
)
def test_box_formats_agree(cli, box_format, pred, truth):
    assert figures(cli, "--pred", pred, "--truth", truth, "--box-format", box_format) == figures(cli, *GOOD)


def test_offsets_and_shares_of_the_image(cli):
    found = figures(cli, "--pred", "-20,0,20,50", "--truth", "10,10,70,100", "--image_size", "200x100")
    assert (found["centre_dx"], found["centre_dy"], found["centre_distance"]) == (-40, -30, 50)
    assert found["predicted_area"] == 2000
    assert (found["predicted_share"], found["truth_share"], found["intersection_share"]) == (0.05, 0.27, 0.02)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--pred", "320,90,120,260"), "--pred x2 is 120, so the corners are reversed"),
        (("--truth", "1,5,9,5"), "--truth y2 is 5, so the box is empty"),
        (("--pred", "1,nan,3,4"), "--pred y1 is 'nan'"),
        (("--pred", "-inf,1,3,4"), "--pred x1 is '-inf'"),
        (("--truth", "1,2,wide,4"), "--truth x2 is 'wide'"),
        (("--truth", "1,,3,4"), "--truth y1 is empty"),
        (("--pred", "1,2,3"), "--pred needs 4 numbers"),
        (("--pred", "0,0,1e200,1e200"), "--pred x2 is 1e200, which is too large"),
        (("--pred", "0,0,1e-200,1e-200"), "--pred is empty"),
        (("--pred", "5,5,-2,4", "--box_format", "xywh"), "--pred width is -2"),
        (("--threshold", "50"), "--threshold is 50"),
        (("--confidence", "nan"), "--confidence is 'nan'"),
        (("--image_size", "0x480"), "--image_size is '0x480'"),
        (("--format", "pdf"), "add --out"),
        (("--out", "."), "is a folder"),
    ],
)
def test_bad_input_names_its_field(cli, arguments, words):
    status, out, err = cli("iou", *GOOD, *arguments)
    assert (status, out) == (2, "")
    assert words in err


def test_text_says_pass_or_fail_without_a_misleading_rounding(cli):
    assert "Pass: IoU 0.625 ≥ 0.625" in cli("iou", *GOOD, "--threshold", "0.625")[1]
    assert Overlap(Pair((0, 0, 49999, 1), (0, 0, 100000, 1))).result == "Fail: IoU 0.49999 < 0.5"
    assert not Overlap(Pair((0, 0, 1, 1), (5, 5, 6, 6), threshold=0)).passed


def test_csv_keeps_numbers_and_disarms_formulas(cli, tmp_path):
    out = tmp_path / "iou.csv"
    assert cli("iou", *GOOD, "--class_name", "=1+1", "--out", out)[0] == 0
    (row,) = csv.DictReader(io.StringIO(out.read_text(encoding="utf-8")))
    assert (row["class"], float(row["centre_dx"]), float(row["iou"])) == ("'=1+1", -25, 0.625)


@given(st.lists(st.text(" \t\r\n=+-@a,\"'", max_size=4), min_size=2, max_size=4))
def test_no_csv_cell_starts_a_formula(cells):
    (row,) = csv.reader(io.StringIO(csv_text([cells]), newline=""))
    for cell, read in zip(cells, row, strict=True):
        assert read in (cell, "'" + cell)
        assert not read.lstrip().startswith(tuple("=+-@"))


@given(st.text("0123456789,.-e naif", max_size=16), st.sampled_from(list(fields.BOX_FIELDS)))
def test_any_text_gives_a_box_or_names_the_field(text, box_format):
    try:
        box = fields.parse_box(fields.split_box("1,2," + text), box_format, "--pred")
    except InputError as error:
        assert str(error).startswith("--pred")
    else:
        assert Overlap(Pair(box, box)).iou == pytest.approx(1)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler's pdftotext")
def test_pdf_needs_no_display(tmp_path):
    out = tmp_path / "iou.pdf"
    bare = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")}
    command = [sys.executable, "-m", "hbb2obb_gui", "iou", *GOOD, "--class_name", "<b>car", "--out", out]
    subprocess.run(command, env=bare, check=True)
    text = subprocess.check_output(["pdftotext", out, "-"], encoding="utf-8")
    for expected in ("0.601077", "0.769231", "25500", "<b>car", "Page 1 of 1"):
        assert expected in text
    assert out.read_bytes().count(b"/Subtype /Image") == 2


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes in folders here")
def test_a_pipe_is_written_to_and_not_replaced(cli, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert cli("iou", *GOOD, "--format", "json", "--out", pipe)[0] == 0
        assert pipe.is_fifo() and json.loads(reader.read())["passed"]

import codecs

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import clip, to_corners
from hbb2obb_gui.dataset.formats.yolo.grammar import class_of, read_line, with_class
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, parse_labels, read_label_bytes
from hbb2obb_gui.dataset.formats.yolo.shapes import Task, plain_table, table_of
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.dataset.labels.objects import SHAPE
from hbb2obb_gui.dataset.text import split_lines
from tests.support import make_link

SIZE = (400, 200)
PIXELS = NewFileStyle(Units.PIXELS)
CLEAN = "0 0.5 0.25 0.125 0.001\n2 0.75 0.5 0.25 0.5\n"
ROWS = [[0, 200, 50, 50, 0.2], [2, 300, 100, 100, 100]]
FORMS = {
    "clean": CLEAN.encode(),
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).encode(),
    "notepad utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian utf-16": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252 comment": ("# vérifié …\n" + CLEAN).encode("cp1252"),
    "joined files": CLEAN.replace("\n2", "\n\ufeff2").encode(),
    "tabs": CLEAN.replace(" ", "\t").encode(),
    "runs of spaces": ("  " + CLEAN.replace(" ", "   ").replace("\n", " \n")).encode(),
    "commas": CLEAN.replace(" ", ",").encode(),
    "commas and spaces": CLEAN.replace(" ", ", ").encode(),
    "semicolons": CLEAN.replace(" ", ";").encode(),
    "decimal commas": CLEAN.replace(".", ",").encode(),
    "decimal commas, semicolons": CLEAN.replace(".", ",").replace(" ", ";").encode(),
    "decimal commas, spaced commas": CLEAN.replace(".", ",").replace(" ", ", ").encode(),
    "quoted decimal commas": b'0,"0,5","0,25","0,125","0,001"\n2,"0,75","0,5","0,25","0,5"\n',
    "empty columns and rows": (CLEAN.replace(" ", ";").replace("\n", ";;\n") + ";;;;;;\n").encode(),
    "blanks and comments": ("\n# two cars\n" + CLEAN.replace("\n", " # seen, twice\n\n")).encode(),
    "header": ("class_id x_center y_center width height\n" + CLEAN).encode(),
    "german header": ("Klasse;x;y;Breite;Höhe\n" + CLEAN.replace(" ", ";")).encode(),
    "excel's first line": ("sep=;\n" + CLEAN.replace(" ", ";")).encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "class 0.0": CLEAN.replace("0 0.5 ", "0.0 0.5 ").replace("2 ", "2.0 ").encode(),
    "exponents": b"0.000e+00 5e-1 2.5E-1 .125 1e-3\n+2 0.75 0.5 0.25 0.5\n",
    "scores": CLEAN.replace("\n", " 0.9\n").encode(),
    "track ids": CLEAN.replace("\n", " 17\n").encode(),
}


def parse(content, style=PIXELS):
    return parse_labels(content.encode() if isinstance(content, str) else content, "a.txt", style)


def appended(labels, row, size=SIZE, score=1.0):
    return labels.with_lines([*labels.lines, labels.new_line(Box(int(row[0]), row[1:5], score), size)])


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_reads_as_the_clean_file_and_keeps_its_bytes(content):
    labels = parse(content)
    assert labels.boxes(SIZE).rows() == pytest.approx(np.array(ROWS))
    assert labels.problems == []
    assert labels.to_bytes() == content

    saved = appended(labels, [1, 100, 60, 30, 20]).to_bytes()
    assert saved.startswith(content)
    assert parse(saved).boxes(SIZE).rows() == pytest.approx(np.array([*ROWS, [1, 100, 60, 30, 20]]))
    assert parse(saved).problems == []


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_can_be_moved_reclassed_and_scored(content):
    labels = parse(content)
    lines = list(labels.lines)
    at = labels.box_lines[1]
    lines[at] = labels.scored_line(
        labels.changed_line(lines[at], SIZE, class_id=11, bounds=[10, 20, 6, 8]), 0.5
    )
    saved = parse(labels.with_lines(lines).to_bytes())
    assert saved.boxes(SIZE).rows() == pytest.approx(np.array([ROWS[0], [11, 10, 20, 6, 8]]))
    assert saved.numbers[1, 5] == (17 if content == FORMS["track ids"] else 0.5)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0 10.5 20.0 4.0 6.5\n", "1 100.1 60.0 30.0 20.3\n"),
        ("0 10.55 20 4 6.5\r\n", "1 100.12 60 30 20.26\r\n"),
        ("0 10 20 4 6\r", "1 100 60 30 20\r"),
        ("0.0\t10.50\t20.25\t4.00\t6.50\t0.91\n", "1.0\t100.12\t60.00\t30.00\t20.26\t0.88\n"),
        ("0;10,5;20,0;4,0;6,5\n", "1;100,1;60,0;30,0;20,3\n"),
        ("0 10.5 20.0 4.0 6.5 7\n0 10.5 20.0 4.0 6.5 1\n", "1 100.1 60.0 30.0 20.3\n"),
        ("0 0.500000 0.500000 0.100000 0.100000\n", "1 0.250308 0.300000 0.075000 0.101300\n"),
        ("0 0.5 0.5 0.1 0.25\n", "1 0.2503 0.3 0.075 0.1013\n"),
        ("0 10.5 20.0 4.0 6.5", "\n1 100.1 60.0 30.0 20.3"),
    ],
)
def test_a_new_line_follows_its_file(old, new):
    style = NewFileStyle(Units.NORMALIZED, precision=9)
    saved = appended(parse(old, style), [1, 100.1234, 60, 30, 20.26], score=0.876).to_bytes()
    assert saved.decode() == old + new


@pytest.mark.parametrize(
    ("style", "line"),
    [
        (PIXELS, "1 100.12 60 30 20.26\n"),
        (NewFileStyle(Units.PIXELS, precision=0), "1 100 60 30 20\n"),
        (NewFileStyle(Units.NORMALIZED), "1 0.250308 0.300000 0.075000 0.101300\n"),
        (NewFileStyle(Units.NORMALIZED, precision=2), "1 0.2503 0.3000 0.0750 0.1013\n"),
    ],
)
@pytest.mark.parametrize("content", [None, b""])
def test_a_new_or_empty_file_follows_the_style(content, style, line):
    assert appended(parse(content, style), [1, 100.1234, 60, 30, 20.26]).to_bytes().decode() == line


def test_an_emptied_file_is_empty_and_remembers_its_form():
    emptied = parse(FORMS["notepad utf-16"]).with_lines([])
    assert emptied.to_bytes() == b""
    assert emptied.boxes(SIZE).rows().shape == (0, 5)
    assert appended(emptied, [1, 200, 100, 40, 20]).to_bytes() == "1 0.5 0.5 0.1 0.1\r\n".encode("utf-16")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 0.1 0.1 0.5 0.1 0.9 4", "7 fields are no box"),
        ("1 0.1 0.1 0.5 0.1 0.5 0.4 17", "8 fields are no box"),
        ("1 0.1 0.1 0.5 0.1 0.5 0.4 0.1 1e12", "too large"),
        ("1;0.1;0.1;0.5;0.1;0.5;;0.1;0.4", "empty"),
        ("1 nan 0.5 0.1 0.1", "finite"),
        ("1 0.5 0.5 inf 0.1", "finite"),
        ("1 0.5 0.5 1e999 0.1", "too large"),
        ("1 0.5 0.5 -0.1 0.1", "negative size"),
        ("1 0.5 0.5 0.1", "4 of the 5"),
        ("1 1_0 0.5 0.1 0.1", "not a number"),
        ("-1 0.5 0.5 0.1 0.1", "class"),
        ("1.5 0.5 0.5 0.1 0.1", "class"),
        ("car 0.5 0.5 0.1 0.1", "class"),
        ("1,,0.5,0.5,0.1,0.1", "empty"),
        ("1,0,5,0,5,0,1,0,1", "decimal points"),
        ("1 1,234 500 30 40", "thousands"),
        ("1;1 234,5;500;30;40", "one number or two"),
        ("to do: the lorry", "text"),
        ("class xmin ymin xmax ymax", "other columns"),
        ("x y w h class", "other columns"),
    ],
)
def test_a_line_that_is_no_box_is_reported_and_kept(line, cause):
    content = CLEAN.replace("\n", f"\n{line}\n", 1)
    labels = parse(content)
    assert labels.boxes(SIZE).rows() == pytest.approx(np.array(ROWS))
    assert labels.box_lines.tolist() == [0, 2]
    (problem,) = labels.problems
    assert (problem.where.file, problem.where.line) == ("a.txt", 2)
    assert cause in problem.text
    assert labels.box_of(labels.lines[1], SIZE) is None
    shortened = labels.with_lines(labels.lines[1:])
    assert shortened.to_bytes().startswith(line.encode())
    assert shortened.problems[0].where.line == 1


def test_units_are_guessed_for_the_whole_file():
    overshoot = parse("4 0.304 0.5003 0.608 1.0004\n")
    assert (overshoot.units, overshoot.problems) == (Units.NORMALIZED, [])
    assert parse("0 1 1 2 2\n").units is Units.NORMALIZED
    assert parse("0 1 1 2 2.01\n").units is Units.PIXELS
    assert parse("0 10 10 90 10 90 90 10 90\n").units is Units.PIXELS
    assert parse("0 0.1 0.1 0.5 0.1 0.3 0.4\n").units is Units.NORMALIZED
    assert parse("0 1 1 2 2\n", NewFileStyle(Units.PIXELS, forced=True)).units is Units.PIXELS
    assert [problem.where.line for problem in parse("0 50 50 9 9\n0 0.5 0.5 0.1 0.1\n").problems] == [2]


def test_a_box_of_no_size_is_a_box():
    assert parse("99 50 50 0 0\n").boxes(SIZE).rows().tolist() == [[99, 50, 50, 0, 0]]


def test_only_the_fields_that_change_are_rewritten():
    line = " 2.0\t100.50  50.123 20.0 1e1 0.91 # mine\r\n"
    labels = parse(line)
    assert labels.changed_line(line, None, class_id=10) == line.replace("2.0", "10.0")
    assert labels.changed_line(line, SIZE, bounds=[100.5, 50.123, 20, 10]) == line
    assert labels.changed_line(line, SIZE, bounds=[101.5, 50.123, 20, 10]) == line.replace(
        "100.50", "101.500"
    )


def test_moving_sideways_leaves_an_overshoot_at_the_bottom_alone():
    labels = parse("4 0.3040 0.5003 0.6080 1.0004\n")
    box = labels.boxes(SIZE).rows()[0, 1:] + np.array([4, 0, 0, 0])
    assert labels.changed_line(labels.lines[0], SIZE, bounds=box) == "4 0.3140 0.5003 0.6080 1.0004\n"


def test_a_move_leaves_a_size_of_seventeen_digits_alone():
    labels = parse("0 0.5 0.5 0.05390190058479532 0.05132084095063986\n")
    moved = labels.changed_line(
        labels.lines[0], SIZE, bounds=np.add(labels.boxes(SIZE).bounds[0], [4, 2, 0, 0])
    )
    assert moved.split()[3:] == labels.lines[0].split()[3:]


def test_a_line_punctuated_unlike_its_file_survives_a_move():
    labels = parse("0 10,5 20,5 4,5 6,5\n" * 2 + "1,30,40,6,8\n")
    moved = labels.changed_line(labels.lines[2], SIZE, bounds=[30.5, 40, 6, 8])
    assert labels.box_of(moved, SIZE).bounds.tolist() == [30.5, 40, 6, 8]


def test_scores_are_a_sixth_field_from_0_to_1():
    labels = parse("0 10 20 4 6 0.5\n0 10.0 20 4 6\n")
    assert labels.boxes(SIZE).scores == pytest.approx([0.5, np.nan], nan_ok=True)
    scored = [labels.scored_line(line, 0.25) for line in labels.lines]
    assert scored == ["0 10 20 4 6 0.2500\n", "0 10.0 20 4 6 0.2500\n"]
    tracks = parse("0 10 20 4 6 1\n0 10 20 4 6 2\n")
    assert np.isnan(tracks.boxes(SIZE).scores).all()
    assert tracks.scored_line(tracks.lines[0], 0.25) == tracks.lines[0]


def test_outlines_can_be_renumbered():
    labels = parse("3  0.1 0.1 0.5 0.1 0.3 0.4\n# 3 cars and 2 buses\n3 cars and two buses\n,3,4,5,6,1\n")
    assert [class_of(line) for line in labels.lines] == [3, None, None, None]
    assert with_class(labels.lines[0], 12) == "12  0.1 0.1 0.5 0.1 0.3 0.4\n"


@pytest.mark.parametrize("content", [b"\0" * 64, b"0 1 2 3 4\n\0\0\0", "0 1".encode("utf-16")[:-1]])
def test_what_is_not_text_is_refused(content):
    with pytest.raises(InputError, match=r"a\.txt is not text"):
        parse(content)


def test_only_an_absent_file_counts_as_none(tmp_path):
    assert read_label_bytes(tmp_path / "absent.txt") is None
    (tmp_path / "folder.txt").mkdir()
    make_link(tmp_path / "dangling.txt", "gone.txt")
    make_link(tmp_path / "loop.txt", "loop.txt")
    for name in ("folder.txt", "dangling.txt", "loop.txt"):
        with pytest.raises(InputError, match=name):
            read_label_bytes(tmp_path / name)


def test_limits(tmp_path):
    path = tmp_path / "a.txt"
    path.write_bytes(b"#\r\n" * 200_000)
    assert len(read_label_bytes(path)) == 600_000
    path.write_bytes(b"#\r\n" * 200_000 + b"#")
    with pytest.raises(InputError, match="200,001 lines"):
        read_label_bytes(path)
    with path.open("wb") as stream:
        stream.truncate(64 * 2**20 + 1)
    with pytest.raises(InputError, match="limit of 64 MB"):
        read_label_bytes(path)


PIECES = st.sampled_from([*'0123456789    ..,;-e"#\t\n\n\r\x0b\x85é', "\r\n", "0 1 2 3 4\n"])


@given(st.one_of(st.binary(max_size=40), st.lists(PIECES, max_size=60).map(lambda p: "".join(p).encode())))
def test_anything_is_refused_or_kept_byte_for_byte(content):
    try:
        labels = parse(content)
    except InputError:
        has_control_codes = min(content.translate(None, b"\t\r\n"), default=32) < 32
        is_binary = b"\0" in content or (has_control_codes and not content.isascii())
        assert is_binary or content[:1] == b"\xff" or content[:2] == codecs.BOM_UTF16_BE
        return
    assert labels.to_bytes() == labels.with_lines(labels.lines).to_bytes() == content
    assert len(labels.problems) <= len(labels.lines)
    assert (
        len(parse(appended(labels, [1, 100, 60, 30, 20]).to_bytes()).box_lines) == len(labels.box_lines) + 1
    )


FIELDS = st.sampled_from(
    ["0", "1", "2", "7", "0.5", "3.", ".25", "1e-3", "-1", "-0", "+2", "1e12", "", "1-2"]
)


@given(st.integers(5, 6).flatmap(lambda n: st.lists(st.lists(FIELDS, min_size=n, max_size=n), max_size=2)))
def test_the_quick_parser_agrees_with_the_thorough_one(rows):
    text = "".join(" ".join(fields) + "\n" for fields in rows)
    table = table_of(list(map(read_line, split_lines(text))), Task())
    np.testing.assert_array_equal(parse(text).numbers, table.numbers[table.box_lines])
    assert plain_table(b"0 1 2 3 4\r\n1 1e-3 2 3 4\n") is not None


@given(
    size=st.tuples(st.integers(10, 20_000), st.integers(10, 20_000)),
    box=st.tuples(*[st.floats(-0.2, 1.2)] * 2, *[st.floats(0, 1.5)] * 2),
    first=st.sampled_from(
        ["0 0.5 0.5 0.1 0.1", "0 0.3676900584795322 0.5 0.1 0.1", "0 9 9 4 4", "0 9.25 9 4 4"]
    ),
)
def test_written_edges_stay_inside_and_lose_little(size, box, first):
    labels = parse(first)
    box = np.array(box) * (*size, *size)
    edited = appended(labels, [0, *box], size)
    edges = to_corners(edited.numbers[1, 1:5])
    normalized = labels.units is Units.NORMALIZED
    assert (edges >= 0).all()
    assert (edges <= (1 if normalized else (*size, *size))).all()
    allowed = 0.1 if normalized else 0.015 if "." in first else 1.5
    assert to_corners(edited.boxes(size).rows()[1, 1:]) == pytest.approx(
        clip(to_corners(box), size), abs=allowed
    )


def test_a_move_that_its_lines_commas_cannot_take_keeps_the_box_and_its_comment():
    """A spreadsheet quotes only the cells that have a decimal comma."""
    labels = parse('0,"10,5",20,4,6 # mine\r\n')
    moved = labels.changed_line(labels.lines[0], SIZE, bounds=[10.5, 20.5, 4, 6])
    assert moved == "0 10.5 20.5 4 6 # mine\r\n"
    source = labels.object_of(moved, SIZE)
    assert labels.with_fields(labels.lines[0], source, {SHAPE}, SIZE) == moved

"""Tables of boxes, in the forms that trainers take and that spreadsheets save."""

import random

import pytest

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.csv_table.cells import as_cell, cells_in, is_formula, text_in, with_cells
from tests.dataset.tables import (
    EXPECTED,
    A,
    B,
    C,
    assert_all_agree,
    boxes_in,
    check_random_edits,
    contents,
    make,
    review,
)
from tests.exchange.helpers import import_dataset
from tests.review.reviewing import act, launch, make_dataset
from tests.support import write_files, write_image

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
ROWS = [
    "a.png,400,300,cat,30,40,70,60\n",
    "b.png,400,300,cat,10,220,50,280\n",
    "a.png,400,300,dog,330,20,390,60\n",
]
TENSORFLOW = HEADER + "".join(ROWS)
WHEAT = (
    'image_id,width,height,bbox,source\na,400,300,"[30.0, 40.0, 40.0, 20.0]",ethz\n'
    'a,400,300,"[330.0, 20.0, 60.0, 40.0]",ethz\nb,400,300,"[10.0, 220.0, 40.0, 60.0]",inrae\n'
)
VINBIG = (
    "image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max\na,cat,3,R1,30.0,40.0,70.0,60.0\n"
    "c,No finding,14,R2,,,,\nb,cat,3,R1,10.0,220.0,50.0,280.0\na,dog,7,R3,330.0,20.0,390.0,60.0\n"
)
RSNA = (
    "patientId,x,y,width,height,Target\na,30.0,40.0,40.0,20.0,1\na,330.0,20.0,60.0,40.0,1\n"
    "b,10.0,220.0,40.0,60.0,1\nc,,,,,0\n"
)
OPEN_IMAGES = (
    "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsGroupOf,IsDepiction\n"
    "a,xclick,/m/01,1,0.075,0.175,0.133333,0.2,1,0,1\na,xclick,/m/02,1,0.825,0.975,0.066667,0.2,-1,0,1\n"
    "b,xclick,/m/01,1,0.025,0.125,0.733333,0.933333,0,0,0\nelsewhere,xclick,/m/01,1,0,1,0,1,0,0,0\n"
)
RETINANET = "/old/images/a.png,30,40,70,60,cat\n/old/images/a.png,330,20,390,60,dog\n"
RETINANET += "/old/images/b.png,10,220,50,280,cat\n"
PANDAS = (
    ",image,bbox,x,y,w,h,area,label\n0,a.png,30 40 40 20,30,40,40,20,800,cat\n"
    "1,a.png,330 20 60 40,330,20,60,40,2400,dog\n2,b.png,10 220 40 60,10,220,40,60,2400,cat\n"
)
MAKESENSE = (
    "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
    "cat,30,40,40,20,a.png,400,300\ndog,330,20,60,40,a.png,400,300\ncat,10,220,40,60,b.png,400,300\n"
)
IDS = TENSORFLOW.replace("cat", "0").replace("dog", "1")
BESIDE = {
    OPEN_IMAGES: {"class-descriptions-boxable.csv": "/m/01,cat\n/m/02,dog\n/m/03,owl\n"},
    IDS: {"classes.txt": "cat\ndog\n"},
}
KINDS = dict(tensorflow=TENSORFLOW, wheat=WHEAT, vinbig=VINBIG, rsna=RSNA, open_images=OPEN_IMAGES)  # noqa: C408
KINDS |= {"retinanet": RETINANET, "pandas": PANDAS, "makesense": MAKESENSE, "ids": IDS}
SEMICOLONS = TENSORFLOW.replace(",", ";")
SAVED_AS = {
    "bom and crlf": TENSORFLOW.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": TENSORFLOW.replace(",", "\t").encode("utf-16"),
    "decimal commas": SEMICOLONS.replace("0\n", "0,0\n"),
    "quoted decimal commas": TENSORFLOW.replace(",30,", ',"30,0",'),
    "sep line": f"sep=;\n{SEMICOLONS}",
    "title": f"Boxes, checked in May,,,\n\n{TENSORFLOW}",
    "all quoted": '"' + TENSORFLOW.replace(",", '","').replace("\n", '"\n"')[:-1],
    "empty rows and columns": TENSORFLOW.replace("\n", ",,\n\n") + ",,,,,,,,,\n",
    "headings": TENSORFLOW.replace(HEADER, "File Name,Width,Height, Class ,X Min,Y_MIN,x-max,YMax\n"),
    "spaces": TENSORFLOW.replace(",", ", "),
    "no last line end": TENSORFLOW.rstrip(),
    "widths of boxes": "image,class,x1,y1,x2,y2,width,height\na.png,cat,30,40,70,60,41,21\n"
    "a.png,dog,330,20,390,60,61,41\nb.png,cat,10,220,50,280,41,61\n",
    "old mac": TENSORFLOW.replace("\n", "\r"),
    "two files joined": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "a note of two lines": HEADER.replace("\n", ",note\n")
    + ROWS[0].replace("\n", ',"a,\n""b"""\n')
    + ROWS[1]
    + ROWS[2],
}


def table(tmp_path, text, images=(A, B, C), **more):
    return make(tmp_path / "data", {"boxes.csv": text} | BESIDE.get(text, {}) | more, images)


def after(root, *acts):
    with review(root) as session:
        for each in acts:
            act(session, *each)
        session.save()
    return (root / "boxes.csv").read_bytes().decode()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_boxes(tmp_path, kind):
    root, expected = table(tmp_path, KINDS[kind]), dict(EXPECTED)
    if kind in ("wheat", "rsna"):
        expected = {name: [("0", *box[1:]) for box in boxes] for name, boxes in expected.items()}
    assert boxes_in(root) == expected | ({"c.png": []} if kind in ("vinbig", "rsna") else {})
    if kind in ("wheat", "vinbig", "open_images", "ids"):  # Their classes aren't plain names.
        assert_all_agree(root, tmp_path)


@pytest.mark.parametrize("how", SAVED_AS)
def test_it_reads_the_same_however_it_was_saved(tmp_path, how):
    assert boxes_in(table(tmp_path, SAVED_AS[how])) == EXPECTED


@pytest.mark.parametrize(
    "name", [*KINDS, "utf-16 with tabs", "decimal commas", "all quoted", "no last line end"]
)
def test_random_edits_read_back_and_undo_to_the_byte(tmp_path, name):
    root = table(tmp_path, (KINDS | SAVED_AS)[name])
    check_random_edits(root, "boxes.csv", random.Random(name), 1 if name in ("wheat", "rsna") else 2)


def test_a_code_page_is_kept(tmp_path):
    text = SEMICOLONS.replace("cat", "Fußgängerübergang").replace("dog", "Straßenbahn")
    root = table(tmp_path, text.encode("cp1252"))
    with review(root) as session:
        act(session, A, "reclass", 1, 0)
        session.save()
    assert (root / "boxes.csv").read_bytes() == text.replace("Straßenbahn", "Fußgängerübergang").encode(
        "cp1252"
    )


def test_scattered_rows_keep_their_places_and_a_changed_row_its_other_cells(tmp_path):
    text = TENSORFLOW.replace("a.png,400,300,dog", '"a.png", 400,3e2,"dog"')
    changed = after(
        table(tmp_path, text), (A, "reclass", 1, 0), (A, "delete", 0), (B, "draw", (1, 300, 200, 20, 10))
    )
    assert (
        changed
        == f'{HEADER}{ROWS[1]}b.png,400,300,dog,290,195,310,205\n"a.png", 400,3e2,"cat",330,20,390,60\n'
    )


@pytest.mark.parametrize(
    ("text", "beside", "new_image"),
    [
        (TENSORFLOW, "b.png,400,300,cat,290,195,310,205", "c.png,400,300,cat,290,195,310,205"),
        (WHEAT, 'b,400,300,"[290.0, 195.0, 20.0, 10.0]",inrae', 'c,400,300,"[290.0, 195.0, 20.0, 10.0]",'),
        (VINBIG, "b,cat,3,,290.0,195.0,310.0,205.0", "c,cat,3,,290.0,195.0,310.0,205.0"),
        (RSNA, "b,290.0,195.0,20.0,10.0,1", "c,290.0,195.0,20.0,10.0,1"),
        (OPEN_IMAGES, *(f"{image},xclick,/m/01,1,0.725,0.775,0.65,0.683333,0,0,0" for image in "bc")),
        (RETINANET, *(f"/old/images/{image}.png,290,195,310,205,cat" for image in "bc")),
        (
            PANDAS,
            "3,b.png,290 195 20 10,290,195,20,10,200,cat",
            "4,c.png,290 195 20 10,290,195,20,10,200,cat",
        ),
        (IDS, "b.png,400,300,0,290,195,310,205", "c.png,400,300,0,290,195,310,205"),
    ],
)
def test_a_new_row_is_like_its_neighbours(tmp_path, text, beside, new_image):
    rows = after(
        table(tmp_path, text), *((image, "draw", (0, 300, 200, 20, 10)) for image in (B, C))
    ).splitlines()
    old = text.splitlines()
    assert [row for row in rows if row not in old] in ([beside, new_image], [new_image, beside])
    assert [row for row in rows if row in old] == [row for row in old if not row.startswith("c,")]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (TENSORFLOW, []),  # Its converter fails on empty cells.
        (WHEAT, []),
        (VINBIG, ["b,No finding,14,,,,,"]),
        (RSNA, ["b,,,,,0"]),
        (RSNA.replace("c,,,,,0\n", ""), ["b,,,,,0"]),
        (RETINANET, ["/old/images/b.png,,,,,"]),
    ],
)
def test_deleting_the_last_box_leaves_what_the_trainer_reads(tmp_path, text, left):
    root = table(tmp_path, text)
    assert [
        row for row in after(root, (B, "delete", 0)).splitlines() if row.startswith(("b", "/old/images/b"))
    ] == left
    assert boxes_in(root).get("b.png") == ([] if left else None)


def test_an_image_that_has_lost_its_rows_can_be_restored_in_a_later_launch(tmp_path, cli):
    root = table(tmp_path, WHEAT)
    after(root, (B, "delete", 0))
    assert cli("restore", root, B, "--yes", "--to", "0")[0] == 0
    assert (root / "boxes.csv").read_text() == WHEAT


def test_a_table_of_headings_alone_takes_boxes(tmp_path):
    changed = after(table(tmp_path, HEADER, **{"classes.txt": "cat\n"}), (B, "draw", (0, 300, 200, 20, 10)))
    assert changed == f"{HEADER}b.png,400,300,cat,290,195,310,205\n"


def test_annotators_get_display_names_and_their_work_comes_back_in_codes(tmp_path, cli):
    root = table(tmp_path, OPEN_IMAGES, (A, B))
    assert cli("split", root, "--among", "x,y", "--model", "none", "--out", tmp_path / "work")[0] == 0
    packages = [tmp_path / "work" / name for name in "xy"]
    after(next(each for each in packages if (each / B).exists()), (B, "reclass", 0, 1))
    assert cli("collect", root, *packages)[0] == 0
    assert (root / "boxes.csv").read_text() == OPEN_IMAGES.replace("b,xclick,/m/01", "b,xclick,/m/02")


def test_a_class_id_follows_its_name_and_a_new_class_gets_a_free_one(tmp_path):
    root = table(tmp_path, VINBIG, **{"classes.txt": "cat\ndog\nowl\n"})
    changed = VINBIG.replace("a,cat,3", "a,dog,7").replace("b,cat,3", "b,owl,15")
    assert after(root, (A, "reclass", 0, 1), (B, "reclass", 0, 2)) == changed


def test_a_table_without_classes_refuses_a_second_one(tmp_path):
    root = table(tmp_path, WHEAT, **{"classes.txt": "wheat\nweed\n"})
    assert boxes_in(root)["b.png"] == [("wheat", 10, 220, 50, 280)]
    with pytest.raises(InputError, match="states no classes"):
        after(root, (A, "reclass", 0, 1))


@pytest.mark.parametrize(("text", "written"), [(TENSORFLOW, TENSORFLOW), (IDS, None)])
def test_a_remap_keeps_each_boxs_name(tmp_path, cli, text, written):
    root = table(tmp_path, text)
    assert cli("remap", root, "--class_map", "0=1,1=0")[0] == 0
    assert (open_dataset(root).names.by_id, boxes_in(root)) == ({0: "dog", 1: "cat"}, EXPECTED)
    assert (root / "boxes.csv").read_text() == (written or TENSORFLOW.replace("cat", "1").replace("dog", "0"))


def test_names_stay_text_and_none_is_written_as_a_formula(tmp_path):
    names = ["007", "1e5", "NA", "=x", "TRUE", "-", "@a", "'+b", 'c,"d"']
    rows = "".join(f"{name}.png,{name},30,40,70,60\n" for name in names[:6])
    images = [f"images/{name}.png" for name in (*names[:6], "@new")]
    listed = "".join(f"- '{name.replace(chr(39), 2 * chr(39))}'\n" for name in names)
    root = table(tmp_path, f"image,class,x1,y1,x2,y2\n{rows}", images, **{"classes.yaml": listed})
    assert {key: boxes[0][0] for key, boxes in boxes_in(root).items()} == {f"{n}.png": n for n in names[:6]}
    text = after(root, *((images[-1], "draw", (n, 30 + 40 * n, 200, 20, 10)) for n in range(len(names))))
    assert [box[0] for box in boxes_in(root)["@new.png"]] == names
    cells = [cell for row in text.splitlines()[7:] for cell in cells_in(row, ",")]
    assert list(filter(is_formula, cells)) == ["-"]


def test_cells_survive_writing_and_reading():
    rng = random.Random(0)
    for _ in range(500):
        delimiter, row, cells = rng.choice(",;\t"), "\r\n", ["", "", ""]
        for column in (2, 0, 1, rng.randrange(3)):
            cells[column] = "".join(rng.choices("a1'\"=+,; \t\n", k=rng.randrange(6))).strip()
            row = with_cells(row, {column: as_cell(cells[column])}, delimiter)
        assert list(map(text_in, cells_in(row, delimiter))) == cells


def test_faulty_rows_are_named_and_kept(tmp_path):
    faulty = "a.png,400,300,cat,,,,\na.png,400,300,cat,1,2,x,4\n"
    faulty += "a.png,400,300,cat,1,5,2,3,4\n,400,300,cat,1,2,3,4\n"
    root = table(tmp_path, TENSORFLOW + faulty + "1.23E+15,400,300,cat,1,2,3,4\n")
    dataset = open_dataset(root)
    assert boxes_in(root) == EXPECTED and len(dataset.read_labels(A).problems) == 3
    assert "1 box with no image" in dataset.notices[0] and "a spreadsheet has taken" in dataset.notices[1]
    assert faulty in after(root, (A, "delete", 0))


@pytest.mark.parametrize(
    ("delimiter", "cells", "right"),
    [
        (",", ['"1,650"', '"1,522.5"'], 1522.5),
        (";", ["1.650", "1.522,5"], 1522.5),
        (";", ["1 650", "1 522"], 1522),
        (";", ["1650", "152,250"], 152.25),
        (",", ["1650", "152.250"], 152.25),
        (",", ["1650", '"1,522"'], None),
        (";", ["1650", "1.522"], None),
    ],
)
def test_thousands_are_never_taken_for_decimals(tmp_path, delimiter, cells, right):
    row = ["a.png", cells[0], "900", "cat", "30", "40", cells[1], "60"]
    root = table(tmp_path, HEADER.replace(",", delimiter) + delimiter.join(row), images=())
    write_image(root / A, (1650, 900))
    assert boxes_in(root) == {"a.png": [("cat", 30, 40, right, 60)] if right else []}


def test_names_that_have_lost_their_zeros_are_pointed_out(tmp_path):
    root = table(
        tmp_path, "image,x1,y1,x2,y2\n7,1,2,30,40\n100,1,2,30,40\n", ["images/007.png", "images/100.png"]
    )
    for said in (open_dataset(root).notices, import_dataset(root, tmp_path / "out").warnings):
        assert any("7 for 007.png" in each and "spreadsheet" in each for each in said)


def test_an_import_keeps_the_classes_of_images_that_were_not_downloaded(tmp_path):
    root = table(tmp_path, RETINANET + "x.png,1,2,30,40,ant\ny.png,1,2,30,40,ant\n")
    assert_all_agree(root, tmp_path)


def test_an_unclosed_quote_swallows_no_rows_in_silence(tmp_path):
    root = table(tmp_path, TENSORFLOW.replace("b.png", '"b.png'))
    with pytest.raises(InputError, match="line 3: a quote"):
        open_dataset(root).read_labels(A)


def test_a_group_is_a_crowd_region(tmp_path):
    labels = open_dataset(table(tmp_path, OPEN_IMAGES.replace("0.2,1,0,1", "0.2,1,1,1"))).read_labels(A)
    assert labels.regions((400, 300)).corners.round().tolist() == [[30, 40, 70, 60]]
    assert len(labels.boxes((400, 300))) == 1


def test_a_split_column_gives_the_splits(tmp_path):
    text = HEADER.replace("\n", ",split\n") + "".join(
        row.replace("\n", ",valid\n" if row[0] == "b" else ",train\n") for row in ROWS
    )
    root = table(tmp_path, text)
    assert {name: split for name, (split, _) in contents(root).items()} == {"a.png": "train", "b.png": "val"}
    assert_all_agree(root, tmp_path)
    assert "b.png,400,300,cat,290,195,310,205,valid\n" in after(root, (B, "draw", (0, 300, 200, 20, 10)))


def test_one_name_in_two_splits_folders_is_two_images(tmp_path):
    text = "image,class,x1,y1,x2,y2,split\n0.png,cat,1,2,30,40,train\n0.png,dog,5,6,70,80,val\n"
    dataset = open_dataset(table(tmp_path, text, images := ["train/0.png", "val/0.png"]))
    assert [dataset.read_labels(image).names for image in images] == [["cat"], ["dog"]]


def test_a_table_of_all_beside_those_of_the_splits(tmp_path):
    files = {"raccoon": TENSORFLOW, "train": HEADER + ROWS[0] + ROWS[2], "test": HEADER + ROWS[1]}
    root = make(tmp_path / "set", {f"data/{name}_labels.csv": text for name, text in files.items()})
    assert contents(root) == {"a.png": ("train", EXPECTED["a.png"]), "b.png": ("test", EXPECTED["b.png"])}
    assert_all_agree(root, tmp_path)


def test_columns_without_headings_can_be_stated(tmp_path):
    root = table(tmp_path, "b.png,day,cat,10,220,40,60\n")
    assert not open_dataset(root).has_labels
    stated = {"hbb_dir": root / "boxes.csv", "columns": Columns.of("_,class,x1,y1,w,h")}
    assert boxes_in(root, **stated) == {"b.png": EXPECTED["b.png"]}


@pytest.mark.parametrize(
    "text",
    [
        "a.png,46.52,6.56,120.5,271.3\nb.png,46.53,6.57,121.5,270.1\n",
        "filename,label\na.png,cat\n",
        "Bild,links,oben,Breite,Höhe,Klasse\na.png,10,20,30,40,Katze\n",
        "filename,x1,y1,x2,y2,x3,y3,x4,y4\na.png,1,2,30,2,30,40,1,40\n",
        "filename,xc,yc,w,h,angle\na.png,50,50,20,10,0.5\n",
        'filename,bbox\na.png,"[[1, 2, 30, 40], [5, 6, 70, 80]]"\nb.png,"[[1, 2, 30, 40]]"\n',
    ],
)
def test_other_tables_are_not_misread(tmp_path, text):
    assert not open_dataset(table(tmp_path, text)).has_labels


def test_a_table_with_varying_scores_is_a_detectors(tmp_path):
    scored = "image;label;confidence;x1;y1;x2;y2\na.png;Bus;0,25;130;40;170;60\na.png;Car;0,75;30;40;70;60\n"
    assert not open_dataset(table(tmp_path, scored)).has_labels
    write_files(tmp_path, {"found.csv": scored})
    with launch(
        make_dataset(tmp_path / "own", "0 50 50 40 20\n"), predictions=tmp_path / "found.csv"
    ) as session:
        found = session.comparer.detected(A).boxes
    assert (found.rows().tolist(), found.scores.tolist()) == (
        [[0, 50, 50, 40, 20], [1, 150, 50, 40, 20]],
        [0.75, 0.25],
    )

"""What the columns of a table of boxes mean: by their headings or, with none, by what they hold."""

import contextlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.annotation import IS_CROWD, SCORES
from hbb2obb_gui.dataset.formats.columns import ANY_FORM, CLASS, CONFIDENCE, BoxForm, Columns
from hbb2obb_gui.dataset.formats.csv_table.cells import DELIMITERS, cells_in, rows_in, text_in
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.records import (
    FOLDER,
    HEIGHT,
    ID,
    SCORE,
    SPLIT,
    WIDTH,
    agree,
    measures,
)
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES

TARGET, OBJECT_ID = "target", "object_id"
NUMBER = re.compile(r"(?<![\w.])[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NO_BOX = re.compile(r"(?:[\s\[\](),.0]|nan|n/?a|null|none)*+", re.IGNORECASE)  # Tools write zeros too.
_TITLE_LINES, _SAMPLED_ROWS = 20, 200

# Headings as `_word` gives them, the surest first.
_IMAGES = (
    "filename imagepath imgpath filepath imagename imgname imagefile imagefilename imgfile fname path file "
    "image img imageid imgid patientid fileid imageurl frame name id"
)
_CLASSES = (
    "labelname classname class label categoryname category classes labels annotationtag name species tag "
    "objectname object type classid categoryid labelid cls"
)
# Where no heading is among those, one such as “Finding Label” or cell_type.
_LIKE_CLASS = re.compile(
    r"(?!im|file|data|annot|shape|b?box|cam|split|source|is|has|num).+(?:label|class|category|categories|type)"
)
_CELLS = "bbox box boundingbox bboxes boxes bounds"
_CORNERS = (
    *("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom", "minx miny maxx maxy"),
    *("xtl ytl xbr ybr", "roix1 roiy1 roix2 roiy2"),
    "upperleftcornerx upperleftcornery lowerrightcornerx lowerrightcornery",
)
_POINTS = {
    (BoxForm.LEFT_TOP,): ("xmin ymin", "x1 y1", "x0 y0", "left top"),
    (BoxForm.CENTRE,): ("xc yc", "cx cy", "xcenter ycenter", "centerx centery", "xcentre ycentre"),
    (BoxForm.LEFT_TOP, BoxForm.CENTRE): ("x y",),
}
_SIDES = ("w h", "width height")
_KEYS = {
    WIDTH: "imagewidth imgwidth imagew imgw width w",
    HEIGHT: "imageheight imgheight imageh imgh height h",
    SCORE: " ".join(SCORES) + " scores",
    SPLIT: "split subset set partition phase datasplit",
    FOLDER: "folder",
    TARGET: "target",  # RSNA's: whether the row has a box.
    ID: "unnamed0 index annotationid id",
    IS_CROWD: "iscrowd isgroupof",
    "occluded": "occluded isoccluded",
    "truncated": "truncated istruncated",
    "difficult": "difficult isdifficult",
}
_MEASURE = re.compile(r"b?box|area|^(?:[xywh][012c]?|c[xy]|[xy](?:min|max|cent..)|width|height)$")
_OF_CLASS = re.compile("class|label|categ|cls")
_OF_OTHER_SHAPES = {"x3", "y3", "theta", "rotation", "angle"}  # Four of their numbers would give a wrong box.
# By what a row holds after its image: N is a number, and T any other text.
_HEADLESS = {
    "NNNNT": "xmin ymin xmax ymax class",  # keras-retinanet's.
    "NNNNTN": "xmin ymin xmax ymax class score",
    "NNNNTNN": "xmin ymin xmax ymax class width height",  # SKU-110K's.
    "NNTNNNN": "width height class xmin ymin xmax ymax",  # TensorFlow's.
}


@dataclass
class Header:
    """Columns are counted from 0."""

    delimiter: str
    first_line: int  # Of the rows.
    headings: list[str]
    image: int
    box: tuple[int, ...]  # Four columns, or one that holds four numbers.
    forms: tuple[BoxForm, ...]  # One, if it is stated.
    is_written: bool = True
    name: int | None = None  # Of the class.
    is_class_guessed: bool = False
    aliases: list[int] = field(default_factory=list)  # They name the image again, as its path does.
    companions: list[int] = field(default_factory=list)  # They follow the class, as its id does.
    derived: dict[int, list[int]] = field(default_factory=dict)  # They repeat these `measures` of the box.
    others: dict[str, int] = field(default_factory=dict)  # By one of `_KEYS`, or else by their heading.
    sample: list[list[str]] = field(default_factory=list)

    def padded(self, cells: list[str]) -> list[str]:
        return cells + [""] * (len(self.headings) - len(cells))

    def numbers_in(self, cells: Sequence[str]) -> list[str]:
        if len(self.box) == 1:
            return NUMBER.findall(cells[self.box[0]])
        return [cells[at].strip() for at in self.box]

    def has_box(self, cells: Sequence[str]) -> bool:
        return not _NO_BOX.fullmatch("".join(cells[at] for at in self.box))

    def has_four_numbers(self, cells: Sequence[str]) -> bool:
        return len(NUMBER.findall(" ".join(cells[at] for at in self.box))) >= 4

    def is_labelled(self, cells: Sequence[str]) -> bool:
        """Whether a row has a box, or in its place a class such as “No finding”."""
        if self.has_box(cells):
            return self.has_four_numbers(cells)
        return any(at is not None and cells[at].strip() for at in (self.name, self.others.get(TARGET)))

    def has_varying_scores(self) -> bool:
        scores = {_value(cells[self.others[SCORE]]) for cells in self.sample if SCORE in self.others}
        return len([each for each in scores if not math.isnan(each)]) > 1


def header_in(lines: Sequence[str], file: str, columns: Columns | None = None) -> Header | None:
    """None if these lines are no table of boxes. A title or a `sep=` line may come first."""
    is_under_headings = False
    for at, delimiter in product(range(min(len(lines), _TITLE_LINES)), DELIMITERS):
        if delimiter not in lines[at]:
            continue
        cells = cells_in(lines[at], delimiter)
        if _is_image(cells[0]):
            if is_under_headings and not columns:
                return None
            sample = _sample(lines, delimiter, file, at)
            words = _stated(columns) if columns else _guessed(sample)
            headings = ["filename", *words, *[""] * (max(map(len, sample)) - len(words) - 1)]
            return _header(headings, delimiter, at, sample, is_written=False)
        if _box_among(_places(cells)):  # A title may look so too.
            sample = _sample(lines, delimiter, file, at + 1)
            if header := _header(cells, delimiter, at + 1, sample):
                return header
        is_under_headings |= sum(map(bool, cells)) > 4
    return None


def starts_with_image(lines: Iterable[str]) -> bool:
    """Whether a row starts with an image, and has at least four numbers."""
    rows = (cells_in(*pair) for pair in product(islice(lines, _TITLE_LINES), DELIMITERS))
    return any(cells and _is_image(cells[0]) and _kinds(cells).count("N") >= 4 for cells in rows)


def _sample(lines: Sequence[str], delimiter: str, file: str, first: int) -> list[list[str]]:
    sample: list[list[str]] = []
    with contextlib.suppress(InputError):  # The lines may end within a row.
        rows = (cells for _, cells in rows_in(lines, delimiter, file, first) if any(cells))
        sample.extend(islice(rows, _SAMPLED_ROWS))
    return sample


def _stated(columns: Columns) -> list[str]:
    return [{CLASS: "class", CONFIDENCE: SCORE, "_": ""}.get(word, word) for word in columns.words]


def _guessed(sample: Sequence[Sequence[str]]) -> list[str]:
    if not any(any(cells[1:]) for cells in sample) and len(sample[0]) == 6:
        return _HEADLESS["NNNNT"].split()  # All its images are empty.
    return next((_HEADLESS[kinds] for kinds in map(_kinds, sample) if kinds in _HEADLESS), "").split()


def _kinds(cells: Sequence[str]) -> str:
    return "".join("T" if math.isnan(_value(cell)) else "N" for cell in cells[1:] if cell.strip())


def _value(cell: str) -> float:
    return number(cell.replace(",", "."))


def _is_image(cell: str) -> bool:
    return text_in(cell).lower().endswith(IMAGE_SUFFIXES)


def _word(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _places(headings: Sequence[str]) -> dict[str, int]:
    """By word. `bbox_width` counts as `width`, and goes before it."""
    places = {_word(heading): at for at, heading in reversed(list(enumerate(headings)))}
    return places | {
        found[1]: at for word, at in places.items() if (found := re.fullmatch("b?box(.+)", word))
    }


def _box_among(places: Mapping[str, int]) -> tuple[tuple[int, ...], tuple[BoxForm, ...]] | None:
    choices = [(words, (BoxForm.CORNERS,)) for words in _CORNERS if "x3" not in places]
    choices_by_sides = [
        (f"{point} {sides}", forms)
        for forms, points in _POINTS.items()
        for point, sides in product(points, _SIDES)
        if _OF_OTHER_SHAPES.isdisjoint(places)
    ]
    for words, forms in (*choices, *choices_by_sides, *((word, ANY_FORM) for word in _CELLS.split())):
        if all(word in places for word in words.split()):
            is_rsna = "patientid" in places and words.startswith("x y")
            return tuple(places[word] for word in words.split()), forms[:1] if is_rsna else forms
    return None


def _header(
    headings: list[str], delimiter: str, first_line: int, sample: list[list[str]], is_written: bool = True
) -> Header | None:
    if not (found := _box_among(_places(headings))):
        return None
    box, forms = found
    header = Header(delimiter, first_line, headings, 0, box, forms, is_written)
    header.sample = sample = list(map(header.padded, sample))
    boxed = list(filter(header.has_four_numbers, sample))
    left = {at: _word(heading) for at, heading in enumerate(headings) if at not in box}
    with_suffix = [at for at in (*_among(left, _IMAGES), *left) if sample and _is_image(sample[0][at])]
    images = with_suffix or _among(left, _IMAGES)
    if not images or _holds_lists(header, boxed):
        return None
    header.image = images[0]
    header.aliases = sorted(set(with_suffix) - {header.image})
    left = {at: word for at, word in left.items() if at not in (header.image, *header.aliases)}
    _take_class(header, boxed, left)
    _take_derived(header, boxed, [at for at in left if _MEASURE.search(left[at])])
    taken = (header.name, *header.companions, *header.derived)
    _take_others(header, {at: word for at, word in left.items() if at not in taken})
    return header


def _among(columns: Mapping[int, str], words: str) -> list[int]:
    return [at for word in words.split() for at in columns if columns[at] == word]


def _holds_lists(header: Header, rows: Sequence[Sequence[str]]) -> bool:
    """Whether its one cell for the box mostly has a list of boxes, another shape, or numbers by name."""
    plain = (
        len(header.numbers_in(cells)) == 4 and not re.search(r"\[\s*[\[(]|[:=]", cells[header.box[0]])
        for cells in rows
    )
    return 2 * sum(plain) < len(rows)


def _take_class(header: Header, rows: Sequence[Sequence[str]], columns: Mapping[int, str]) -> None:
    """Of columns that say the same, the one with names."""
    classes = _among(columns, _CLASSES)
    if not classes:
        classes = [at for at, word in columns.items() if _LIKE_CLASS.fullmatch(word)]
        header.is_class_guessed = bool(classes)
    if classes:
        alike = [at for at in classes if _go_together(rows, classes[0], at)]
        by_name = (at for at in alike if not all(cells[at].strip().isdecimal() for cells in rows))
        header.name = next(by_name, classes[0])
        header.companions = [at for at in alike if at != header.name and _OF_CLASS.search(columns[at])]
    elif any(cells[at].strip() not in ("0", "1") for at in _among(columns, TARGET) for cells in rows):
        header.name = _among(columns, TARGET)[0]


def _take_others(header: Header, left: dict[int, str]) -> None:
    if left.get(0) == "":
        left[0] = "index"  # As pandas writes it.
    for at in _among(left, ID)[:1]:
        if _recurs(header, at):
            header.others[OBJECT_ID] = at
            del left[at]
    for key, words in _KEYS.items():
        for at in _among(left, words)[:1]:
            pairs = {
                (cells[header.image], _value(cells[at])) for cells in header.sample if _value(cells[at]) > 0
            }
            # A width that mostly differs within an image is the box's.
            if key not in (WIDTH, HEIGHT) or len(pairs) <= 1.2 * len(dict(pairs)):
                header.others[key] = at
                del left[at]
    for at in left:
        heading = header.headings[at].strip()
        is_free = heading and heading not in header.others and heading not in _KEYS
        header.others[heading if is_free else f"column {at + 1}"] = at


def _recurs(header: Header, column: int) -> bool:
    """Whether its values come back in other images, but not in their own, as a track's id does."""
    pairs = [(cells[header.image], cells[column]) for cells in header.sample if cells[column].isdecimal()]
    return 2 * len({value for _, value in pairs}) <= len(pairs) == len(set(pairs)) > 0


def _go_together(rows: Sequence[Sequence[str]], a: int, b: int) -> bool:
    pairs = {(cells[a], cells[b]) for cells in rows}
    return len(pairs) == len(dict(pairs)) == len({second for _, second in pairs})


def _take_derived(header: Header, rows: Sequence[Sequence[str]], columns: Sequence[int]) -> None:
    """Columns that repeat the box, such as its area, also tell what its numbers are."""
    by_form = {
        form: {at: found for at in columns if (found := _repeated_measures(header, form, rows, at))}
        for form in header.forms
    }
    header.derived = max(by_form.values(), key=len)
    header.forms = tuple(form for form in header.forms if len(by_form[form]) == len(header.derived))


def _repeated_measures(
    header: Header, form: BoxForm, rows: Sequence[Sequence[str]], column: int
) -> list[int]:
    """Which of the box's `measures` each number in that column is. Empty if it holds anything else."""
    boxes = [list(map(_value, header.numbers_in(cells))) for cells in rows]
    pairs = [(box, cells[column]) for box, cells in zip(boxes, rows, strict=True) if len(box) == 4]
    if not any(box[0] for box, _ in pairs):
        return []  # The width of a box that fills its image may be the image's.
    known = [measures(form, box) for box, _ in pairs]
    stated = [[cell] if not math.isnan(_value(cell)) else NUMBER.findall(cell) for _, cell in pairs]
    found = []
    for texts in zip(*stated, strict=False):
        fitting = (
            at
            for at in range(len(known[0]))
            if all(map(agree, map(_value, texts), (each[at] for each in known)))
        )
        found.append(next(fitting, -1))
    return [] if -1 in found else found

"""An edit changes its own object alone, also in files that a library would write another way."""

import codecs
from xml.etree import ElementTree

import numpy as np
import pytest

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.labelme import Labelme
from hbb2obb_gui.dataset.formats.voc.format import Voc
from hbb2obb_gui.dataset.labels.classes import ClassIds

SIZE = (400, 300)
BOX = "<bndbox><xmin>{}</xmin><ymin>2</ymin><xmax>{}</xmax><ymax>40</ymax></bndbox>"
ODD_OBJECT = (
    f"<object id='1'><name>caf&#233;</name><pose /><note><![CDATA[</object>]]></note>{BOX.format(1, 9)}"
)
VOC = (
    "<?xml version='1.0' ?>\r\n<!-- <annotation> -->\n<annotation xmlns:x='urn:x'>\n"
    f"{ODD_OBJECT}</object>\r\n\t<object>\r\n<name>café</name><x:a></x:a>{BOX}</object>\r\n</annotation>"
)
ODD_SHAPE = r'{"label":"caf\u00e9", "points":[[1.50,2e1],[9,40]],"shape_type":"rectangle","a":"x\/y","b":NaN}'
LABELME = (
    f'{{ "shapes": [{ODD_SHAPE} ,\r\n'.replace("{", "{{").replace("}", "}}")
    + '{{"label": "café", "points": [[{}, 2], [{}, 40]], "shape_type": "rectangle"}}] }}\n'
)
ENCODINGS = [("utf-8", b"", None), ("utf-8", codecs.BOM_UTF8, None), ("utf-16-be", codecs.BOM_UTF16_BE, None)]


@pytest.mark.parametrize(("format", "text"), [(Voc(), VOC), (Labelme(), LABELME)], ids=["voc", "labelme"])
@pytest.mark.parametrize(("codec", "mark", "stated"), [*ENCODINGS, ("cp1252", b"", "cp1252")])
def test_moving_a_box_changes_only_its_numbers(format, text, codec, mark, stated):
    context = Context("a", stated, ClassIds({0: "café"}))
    labels = format.parse(mark + text.format(10, 30).encode(codec), context)
    assert labels.boxes(SIZE).classes.tolist() == [0, 0]
    moved = labels.changed_line(labels.lines[-1], SIZE, bounds=np.array([25, 21, 20, 38]))
    assert labels.with_lines([*labels.lines[:-1], moved]).to_bytes() == mark + text.format(15, 35).encode(
        codec
    )


@pytest.mark.parametrize(("format", "text"), [(Voc(), VOC), (Labelme(), LABELME)], ids=["voc", "labelme"])
def test_an_undeclared_code_page_is_refused_with_the_option_that_names_it(format, text):
    with pytest.raises(InputError, match="Save it as UTF-8, or name its code page with `encoding`"):
        format.parse(text.format(10, 30).encode("cp1252"), Context("a"))


def test_a_class_that_its_file_spells_over_several_lines_stays_that_class():
    classes = ClassIds({0: "red car", 1: "bus"})
    classes.spellings = {"red car": "\n  red\n  car\n"}
    text = f"<annotation><object><name>bus</name>{BOX.format(1, 9)}</object></annotation>"
    labels = Voc().parse(text.encode(), Context("a", classes=classes))
    assert labels.box_of(labels.changed_line(labels.lines[0], SIZE, class_id=0), SIZE).class_id == 0


def test_a_letter_that_the_declared_encoding_lacks_is_written_as_a_reference():
    declaration = '<?xml version="1.0" encoding="GB2312"?>'
    text = f"{declaration}<annotation><object><name>车</name>{BOX}</object></annotation>"
    labels = Voc().parse(
        text.format(1, 9).encode("gb2312"), Context("a", classes=ClassIds({0: "车", 1: "ß"}))
    )
    changed = labels.with_lines([*labels.lines, labels.changed_line(labels.lines[0], SIZE, class_id=1)])
    again = Voc().parse(changed.to_bytes(), labels.context)
    assert again.lines == changed.lines and again.boxes(SIZE).classes.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("declared", "codec", "name"),
    [
        ("gb2312", "utf-8", "汽车"),
        ("ISO-8859-1", "utf-8", "café"),
        ("ISO-8859-1", "latin-1", "café"),
        ("utf-16", "utf-8", "car"),
        ("utf-16", "utf-16-le", "café"),
        ("utf-32", "utf-32", "café"),
    ],
)
def test_xml_in_unicode_is_read_whatever_it_declares(declared, codec, name):
    declaration = f'<?xml version="1.0" encoding="{declared}"?>'
    text = f"{declaration}<annotation><object><name>{name}</name>{BOX.format(1, 9)}</object></annotation>"
    labels = Voc().parse(text.encode(codec), Context("a"))
    assert (labels.names, labels.to_bytes()) == ([name], text.encode(codec))


def test_a_new_letter_in_ascii_xml_suits_the_declared_encoding():
    declaration = '<?xml version="1.0" encoding="ISO-8859-1"?>'
    text = f"{declaration}<annotation><object><name>bus</name>{BOX.format(1, 9)}</object></annotation>"
    labels = Voc().parse(text.encode(), Context("a", classes=ClassIds({0: "bus"})))
    assert ElementTree.fromstring(labels.renamed({0: "café"}).to_bytes()).findtext("object/name") == "café"

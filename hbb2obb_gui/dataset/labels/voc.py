"""Pascal VOC XML, with roLabelImg's `robndbox` and CVAT's rotation. A line is a child of `<annotation>`.

A box's numbers are its edges, counted from 0, so its width is `xmax - xmin`.
"""

import copy
import math
import re
from collections.abc import Iterable, Mapping
from html import escape
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any, Self

from hbb2obb_gui.core.boxes import Box, Frame
from hbb2obb_gui.core.errors import InputError, Problem
from hbb2obb_gui.dataset.labels.named import (
    KEYFRAME,
    MARKS,
    MASKED,
    Item,
    NamedLabels,
    edges_of,
    frame_between,
    item_of,
    number,
    spelt,
    stated_size,
    whole_offset,
)
from hbb2obb_gui.dataset.labels.objects import Field, FieldPath, Fields, Key, Role, says_something
from hbb2obb_gui.dataset.labels.xml_fields import xml_fields, xml_with_field
from hbb2obb_gui.dataset.labels.xml_text import (
    COMMENT,
    Node,
    decode_xml,
    parse_xml,
    text_between,
    with_attribute,
    with_texts,
    without,
)

EDGE_TAGS = ("xmin", "ymin", "xmax", "ymax")
FRAME_TAGS = ("cx", "cy", "w", "h", "angle")
_SHAPES = ("name", "type", "bndbox", "robndbox")
_BLANKS = dict.fromkeys(MARKS, "0") | {"pose": "Unspecified"}
_ROLES: dict[FieldPath, Role] = {
    ("@id",): Role.ID,
    ("id",): Role.ID,
    **{("bndbox", tag): Role.BOX for tag in EDGE_TAGS},
    **{("robndbox", tag): Role.BOX for tag in FRAME_TAGS},
    ("type",): Role.BOX,
    ("attributes", "rotation"): Role.BOX,
    ("polygon",): Role.ATTACHED,
    ("part",): Role.ATTACHED,
    KEYFRAME: Role.ATTACHED,
}
_WHEREABOUTS = ("folder", "path")  # labelImg rewrites them on each computer.
_COORDINATE = re.compile(r"([xy])(?:min|max|\d*)")
_NEW_FILE = """<annotation>
\t<filename>{}</filename>
\t<size>
\t\t<width>{}</width>
\t\t<height>{}</height>
\t</size>
</annotation>
"""
_NEW_OBJECT = """
\t<object>
\t\t<name>_</name>
\t\t<pose>Unspecified</pose>
\t\t<truncated>0</truncated>
\t\t<difficult>0</difficult>
\t\t<bndbox>
\t\t\t<xmin>0</xmin>
\t\t\t<ymin>0</ymin>
\t\t\t<xmax>0</xmax>
\t\t\t<ymax>0</ymax>
\t\t</bndbox>
\t</object>"""


class VocLabels(NamedLabels):
    def _read(self, content: bytes | None) -> tuple[str, ...]:
        file = self.source.file
        text, self.encoding, self._is_unicode = decode_xml(
            self._new_file() if content is None else content, self.source
        )
        self.root = root = parse_xml(text, file)
        if root.tag != "annotation":
            raise InputError(f"{file} is not Pascal VOC: it starts with <{root.tag}>, not <annotation>.")
        self.stated_size = stated_size(root.value("size", "width"), root.value("size", "height"))
        data, cuts = text.encode(), [root.inner_start, *(child.end for child in root.children)]
        self._head, self._tail = data[: cuts[0]].decode(), data[cuts[-1] :].decode()
        lines = tuple(data[start:end].decode() for start, end in pairwise(cuts))
        self._known |= {line: _only_item(node) for line, node in zip(lines, root.children, strict=True)}
        return lines

    def to_bytes(self) -> bytes:
        head, tail = self._head, self._tail
        if self.lines and head.endswith("/>"):
            head, tail = f"{head[:-2]}>", f"</annotation>{tail}"
        return self.encoding.encode("".join((head, *self.lines, tail)))

    @property
    def problems(self) -> list[Problem]:
        text = "its masks, which are in other files, don't follow the boxes that you have changed."
        outdated = self.lines != self._as_read and self.root.value("segmented") == "1"
        return super().problems + [Problem(self.source.file, None, text)] * outdated

    @property
    def image_fields(self) -> Fields:
        """The attributes of `<annotation>`, such as labelImg's `verified`. Its other fields are lines."""
        return {(name,): Field(value) for name, value in self.root.attributes.items()}

    def with_image_fields(self, values: Mapping[FieldPath, Any]) -> Self:
        changed, start = copy.copy(self), len(text_between(self._head, 0, self.root.start))
        for (name,), value in values.items():
            changed._head = self._head[:start] + with_attribute(changed._head[start:], name, value)
        changed._head = self._encodable(changed._head)
        return type(self)(changed.to_bytes(), self.source)

    def holds_anything(self, lines: Iterable[str]) -> bool:
        lines = tuple(lines)
        tags = (_node(line)[1].tag for line in lines)
        return super().holds_anything(lines) or any(tag not in ("filename", "size") for tag in tags)

    def _details(self, line: str) -> dict[Key, Field]:
        text, node = _node(line)
        if node.tag == COMMENT:
            return {(COMMENT,): Field(text_between(text, node.start, node.end))}
        if node.tag != "object":
            own = () if node.tag in _WHEREABOUTS else xml_fields(_holder(line)[1])
            return {("",): Field(node.tag, Role.ID)} | {path: Field(value) for path, value in own}
        return {
            path: Field(value, _ROLES.get(path, Role.PLAIN))
            for path, value in xml_fields(node)
            if path != ("name",)
        }

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        changed = _line(xml_with_field(_holder(line), _holder(source) if source else None, path))
        return line if changed == line else self._encodable(changed)

    def _with_movable_shape(self, line: str, box: Box) -> str:
        return self._with_field(line, None, ("polygon",))

    def _encodable(self, text: str) -> str:
        """With character references for the letters that the file may not hold."""
        if self._is_unicode:
            return text
        own = set("".join((self._head, *self._as_read)))
        return "".join(each if each.isascii() or each in own else f"&#{ord(each)};" for each in text)

    def _item(self, line: str) -> Item | None:
        return _only_item(_node(line)[1]) if "<object" in line else None

    def _named(self, line: str, name: str) -> str:
        text, node = _node(line)
        name = escape(name, quote=False)
        name = name if self._is_unicode else name.encode("ascii", "xmlcharrefreplace").decode()
        return _line(with_texts(text, {node.all("name")[0]: name}))

    def _placed(self, line: str, old: Box, new: Box) -> str:
        text, node = _node(line)
        values, rotation = dict[Node, float](), _rotation(node)
        if frame := node.find("robndbox"):
            assert new.outline
            *place, angle = new.outline.frame
            parts = [frame.all(tag)[0] for tag in FRAME_TAGS]
            values |= zip(
                parts, [*place, _angle_to_write(angle, number(parts[4].text), math.pi)], strict=True
            )
        elif rotation and new.outline:
            values[rotation] = _angle_to_write(
                math.degrees(new.outline.frame.angle), number(rotation.text), 360
            )
        edges = [each for box in node.all("bndbox")[:1] for tag in EDGE_TAGS for each in box.all(tag)]
        if len(edges) == 4:
            upright = new._replace(outline=None) if frame else new
            values |= zip(edges, edges_of(upright, [each.text for each in edges]), strict=True)
        offset = old.shift_to(new.bounds)
        if offset is not None and not frame:
            offset = whole_offset(offset, [each.text for each in edges])
        if offset is None and node.all("polygon"):
            raise InputError(MASKED)
        for leaf in (leaf for inner in node.all("polygon") + node.all("part") for leaf in inner.leaves()):
            if (
                offset is not None
                and (axis := _COORDINATE.fullmatch(leaf.tag))
                and math.isfinite(at := number(leaf.text))
            ):
                values[leaf] = at + float(offset["xy".index(axis[1])])
        texts = {n: spelt(v, n.text.strip(), 6 if n.tag == "angle" else 2) for n, v in values.items()}
        for flag in _attribute_values(node, "keyframe"):
            texts[flag] = {"False": "True", "false": "true", "0": "1"}.get(
                flag.text.strip(), flag.text.strip()
            )
        return _line(with_texts(text, texts))

    def _new(self, like: str | None, box: Box) -> str:
        text, node = _node(like or self._in_own_form(_NEW_OBJECT))
        kept = (*_SHAPES, *_BLANKS, *(["attributes"] if box.outline and not node.find("robndbox") else []))
        attributes = [each for each in _attributes(node) if each.value("name") != "rotation"]
        dropped = [each for each in node.children if each.tag not in kept]
        text = without(text, dropped + attributes if "attributes" in kept else dropped)
        text, node = _node(re.sub(r"<object\s[^>]*>", "<object>", _line(text), count=1))
        blanks = {each: _BLANKS[each.tag] for each in node.children if each.tag in _BLANKS}
        return self._placed(_line(with_texts(text, blanks)), box, box)

    def _new_file(self) -> bytes:
        path, size, *_ = self.source.picture or ("", (0, 0), None)
        name = escape(PurePosixPath(path).name, quote=False)
        return self._in_own_form(_NEW_FILE, self.source.template).format(name, *size).encode(errors="replace")

    def _in_own_form(self, text: str, labels: NamedLabels | None = None) -> str:
        """With the line ends and indentation of these labels."""
        lines = getattr(labels or self, "lines", ())
        lead = re.match(r"(\r?\n)?\s*?([ \t]*)<", lines[0]) if lines else None
        return text.replace("\t", lead[2]).replace("\n", lead[1] or "") if lead else text


def items_of(node: Node) -> list[Item]:
    """An `<object>`'s items: one for each of its boxes, and at least one."""
    fields: dict[str, object] = {
        child.tag: {at: leaf.text.strip() for at, leaf in enumerate(child.leaves())} or child.text.strip()
        for child in node.children
        if child.tag not in (*_SHAPES, COMMENT)
    }
    name, rotation = next((each.text for each in node.all("name")), None), _rotation(node)
    if "attributes" in fields:
        stated = {each.value("name"): each.value("value") for each in _attributes(node)}
        fields["attributes"] = {key: value for key, value in stated.items() if key != "rotation"}
    if frame := node.find("robndbox"):
        return [item_of(name, Frame(*(number(frame.value(tag)) for tag in FRAME_TAGS)), fields, turned=True)]
    degrees = number(rotation.text) if rotation else 0
    edges = ([number(box.value(tag)) for tag in EDGE_TAGS] for box in node.all("bndbox"))
    items = [item_of(name, frame_between(each, degrees), fields, turned=bool(degrees)) for each in edges]
    return items or [item_of(name, None, fields)]


def _only_item(node: Node) -> Item | None:
    if node.tag != "object":
        return (
            Item("", None, f"lies inside <{node.tag}>, where it isn't read") if node.all("object") else None
        )
    first, *more = items_of(node)
    return first._replace(box=None, fault="has several boxes") if more else first


def _attributes(node: Node) -> list[Node]:
    return [each for group in node.all("attributes") for each in group.all("attribute")]


def _attribute_values(node: Node, name: str) -> list[Node]:
    return [value for each in _attributes(node) if each.value("name") == name for value in each.all("value")]


def _rotation(node: Node) -> Node | None:
    return next(
        (each for each in _attribute_values(node, "rotation") if says_something(each.text.strip())), None
    )


def _angle_to_write(angle: float, old: float, turn: float) -> float:
    """The angle to write: the old number if it is the same angle, else this one within one `turn`."""
    return old if abs(math.remainder(angle - old, turn)) < 1e-6 else angle % turn


def _node(line: str) -> tuple[str, Node]:
    """A line may start with stray text, so it is parsed inside an element."""
    text = f"<_>{line}</_>"
    return text, parse_xml(text, "").children[-1]


def _holder(line: str) -> tuple[str, Node]:
    """The element whose children are the line's fields: the object, or else one around the line."""
    text, node = _node(line)
    return text, node if node.tag == "object" else parse_xml(text, "")


def _line(text: str) -> str:
    return text[3:-4]

"""A VOC file, with roLabelImg's `robndbox` and CVAT's rotation. A line is a child of `<annotation>`.

In FAIR1M's files, it is a child of `<objects>`.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, Self

from hbb2obb_gui.core.boxes import Box, Frame
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Message, Place
from hbb2obb_gui.dataset.formats.annotation import (
    MARKS,
    NO_DETAILS,
    OWN_ID,
    Annotation,
    Details,
    annotation_of,
    frame_between,
)
from hbb2obb_gui.dataset.formats.named import KEYFRAME, MASKED, NamedLabels
from hbb2obb_gui.dataset.formats.numbers import are_whole, edges_of, number, spelt, stated_size, whole_offset
from hbb2obb_gui.dataset.formats.voc.corners import corners_of
from hbb2obb_gui.dataset.formats.voc.fields import copy_field, set_attribute, xml_fields
from hbb2obb_gui.dataset.formats.xml_text import (
    Element,
    add_children,
    cut_children,
    decode_xml,
    elements,
    new_child,
    parse_piece,
    parse_xml,
    piece_text,
    remove,
    set_text,
    text_at,
    text_of,
)
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.labels.objects import Field, FieldPath, Fields, Key, Role, says_something
from hbb2obb_gui.dataset.text import one_line

_EDGE_TAGS = ("xmin", "ymin", "xmax", "ymax")
_FRAME_TAGS = ("cx", "cy", "w", "h", "angle")
_SHAPES = ("name", "type", "bndbox", "robndbox")
_NAMES = ("name", "possibleresult/name")
_NESTED = "objects"
_OF_FAIR1M = ("possibleresult", "coordinate")
_BLANKS = dict.fromkeys(MARKS, "0") | {"pose": "Unspecified"}
_ROLES: dict[FieldPath, Role] = {
    ("@id",): Role.ID,
    ("id",): Role.ID,
    **{("bndbox", tag): Role.BOX for tag in _EDGE_TAGS},
    **{("robndbox", tag): Role.BOX for tag in _FRAME_TAGS},
    ("type",): Role.BOX,
    ("attributes", "rotation"): Role.BOX,
    ("polygon",): Role.ATTACHED,
    ("part",): Role.ATTACHED,
    KEYFRAME: Role.ATTACHED,
}
_WHEREABOUTS = ("folder", "path")  # labelImg rewrites them on each computer.
_COORDINATE = re.compile(r"([xy])(?:min|max|\d*)")
_SEVERAL = "has several boxes"
_TRUE = {"False": "True", "false": "true", "0": "1"}
WRITTEN_MARKS = ("truncated", "occluded", "difficult")


class VocLabels(NamedLabels):
    def _read(self, content: bytes | None) -> tuple[str, ...]:
        file, codec = self.context.file, self.context.codec
        if content is None:
            content, codec = self._new_file(), None
        text, self.encoding = decode_xml(content, file, codec)
        root = parse_xml(text, file)
        if root.tag != "annotation":
            raise InputError(f"{file} is not Pascal VOC: it starts with <{root.tag}>, not <annotation>.")
        is_nested = root.find("object") is None and len(root.findall(_NESTED)) == 1
        self._parent = _NESTED if is_nested else root.tag
        self._head, lines, self._tail = cut_children(text, file, _NESTED if is_nested else "")
        self._attributes = {str(name): str(value) for name, value in root.items()}
        self.stated_size = stated_size(text_at(root, "size/width"), text_at(root, "size/height"))
        self.image_name, self.is_segmented = text_at(root, "filename"), text_at(root, "segmented") == "1"
        children = elements(root.findall(_NESTED)[0] if is_nested else root)
        of_elements = (line for line in lines if not line.endswith("-->"))
        self._known |= zip(of_elements, map(_only_annotation, children), strict=True)
        return lines

    def to_bytes(self) -> bytes:
        head, tail = self._head, self._tail
        if self.lines and head.endswith("/>"):
            head, tail = f"{head[:-2]}>", f"</{self._parent}>{tail}"
        return self.encoding.encode("".join((head, *self.lines, tail)), "xmlcharrefreplace")

    def every_box(self) -> Iterator[tuple[int, Annotation]]:
        """With their objects' numbers. An object with several boxes, which can't be edited, gives each."""
        objects = (pair for pair in zip(self.lines, self.annotations, strict=True) if pair[1])
        for count, (line, annotation) in enumerate(objects, 1):
            assert annotation
            is_several = annotation.fault == _SEVERAL
            for each in _annotations(parse_piece(line)[-1]) if is_several else [annotation]:
                yield count, each

    @property
    def problems(self) -> list[Message]:
        problems = super().problems
        if self.is_segmented and self.lines != self._as_read:
            text = "its masks, which are in other files, don't follow the boxes that you have changed."
            problems.append(Message(text, Place(self.context.file)))
        return problems

    @property
    def image_fields(self) -> Fields:
        """The attributes of `<annotation>`, such as labelImg's `verified`. Its other fields are lines."""
        return {(name,): Field(value) for name, value in self._attributes.items()}

    def with_image_fields(self, values: Mapping[FieldPath, Any]) -> Self:
        start = cut_children(self._head, self.context.file)[0]
        before, _, tag = start.rpartition("<")
        wrapper = parse_piece(f"<{tag.rstrip('/>')}/>")
        for (name,), value in values.items():
            set_attribute(wrapper[0], name, value)
        changed = self.with_lines(self.lines)
        rest = tag[len(tag.rstrip("/>")) :] + self._head[len(start) :]
        changed._head = before + piece_text(wrapper, "/>").removesuffix("/>") + rest
        return type(self)(changed.to_bytes(), self.context)

    def holds_anything(self, lines: Iterable[str]) -> bool:
        lines = tuple(lines)
        tags = (parse_piece(line)[-1].tag for line in lines)
        return super().holds_anything(lines) or any(tag not in ("filename", "size") for tag in tags)

    def _annotation(self, line: str) -> Annotation | None:
        return _only_annotation(parse_piece(line)[-1]) if "<object" in line else None

    def _details(self, line: str) -> dict[Key, Field]:
        wrapper = parse_piece(line)
        element = wrapper[-1]
        if not elements(wrapper):
            return {("!",): Field(f"<!--{element.text}-->")}
        if element.tag != "object":
            own = () if element.tag in _WHEREABOUTS else xml_fields(wrapper)
            return {("",): Field(element.tag, Role.ID)} | {path: Field(value) for path, value in own}
        of_box = corners.tags if (corners := corners_of(element)) else ()
        return {
            path: Field(value, Role.BOX if path[0] in of_box else _ROLES.get(path, Role.PLAIN))
            for path, value in xml_fields(element)
            if "/".join(path) not in _NAMES
        }

    def _with_field(self, line: str, source: str | None, path: FieldPath) -> str:
        wrapper = parse_piece(line)
        copy_field(_holder(wrapper), _holder(parse_piece(source)) if source else None, path)
        return self._line(wrapper, line)

    def _with_track(self, line: str, path: FieldPath, track: int) -> str:
        wrapper = parse_piece(line)
        element = wrapper[-1]
        for each in _attribute_values(element, path[1]) if path[1:] else element.findall(path[0]):
            _set_number(each, track)
        _make_keyframe(element)
        return self._line(wrapper, line)

    def _with_movable_shape(self, line: str, box: Box) -> str:
        return line if corners_of(parse_piece(line)[-1]) else self._with_field(line, None, ("polygon",))

    def _named(self, line: str, name: str) -> str:
        wrapper = parse_piece(line)
        # A file's own spelling of a class may have line breaks, which `one_line` would make part of the name.
        text = name.strip() if one_line(name) == name else one_line(class_name(name))
        set_text(_names(wrapper[-1])[0], text)
        return self._line(wrapper, line)

    def _placed(self, line: str, old: Box, new: Box) -> str:
        wrapper = parse_piece(line)
        _place(wrapper[-1], old, new)
        return self._line(wrapper, line)

    def _new(self, like: str | None, box: Box) -> str:
        if like is None:
            root = parse_piece("")
            add_object(root, "_", box)
            indent, line_end = self._layout()
            return piece_text(indented(root, indent, line_end), line_end).rstrip()
        wrapper = parse_piece(like)
        element = wrapper[-1]
        element.attrib.clear()
        keeps_rotation = box.outline and element.find("robndbox") is None
        kept = (*_SHAPES, *_OF_FAIR1M, *(corners.tags if (corners := corners_of(element)) else ()))
        for child in list(element):
            if child.tag in _BLANKS:
                set_text(child, _BLANKS[child.tag])
            elif child.tag == "attributes" and keeps_rotation:
                for attribute in child.findall("attribute"):
                    if text_at(attribute, "name") != "rotation":
                        remove(child, attribute)
            elif child.tag not in kept:
                remove(element, child)
        for score in element.findall("possibleresult/probability"):
            set_text(score, "1")
        _place(element, box, box)
        return self._line(wrapper, like)

    def _new_file(self) -> bytes:
        path, size, *_ = self.context.picture or ("", (0, 0), None)
        template, wrapper = self.context.template, parse_piece("")
        indent, line_end = template._layout() if isinstance(template, VocLabels) else ("\t", "\n")
        root = add_root(wrapper, PurePosixPath(path).name, size)
        if isinstance(template, VocLabels) and template._parent == _NESTED:
            add_children(new_child(root, "source"), filename=text_at(root, "filename"))
            new_child(root, _NESTED)
        indented(root, indent, line_end)
        return (piece_text(wrapper, line_end) + line_end).encode()

    def _layout(self) -> tuple[str, str]:
        """The file's indentation and line end."""
        lead = re.match(r"(\r?\n)?\s*?([ \t]*)<", self.lines[0]) if self.lines else None
        return (lead[2], lead[1] or "") if lead else ("\t", "\n")

    def _line(self, wrapper: Element, like: str) -> str:
        """As it will be read back: with character references for the letters that the file can't hold."""
        codec = self.encoding.codec
        return piece_text(wrapper, like).encode(codec, "xmlcharrefreplace").decode(codec)


def add_root(parent: Element, image_name: str, size: Size) -> Element:
    root = new_child(parent, "annotation")
    add_children(root, filename=one_line(image_name))
    add_children(new_child(root, "size"), width=size[0], height=size[1])
    return root


def add_object(
    root: Element, name: str, box: Box, details: Details = NO_DETAILS, own_id: int | None = None
) -> Element:
    """An object that has no neighbour to copy."""
    element = new_child(root, "object")
    add_children(element, name=one_line(name), pose=one_line(details.view) or _BLANKS["pose"])
    marks = {"truncated": False, "difficult": False, **details.marks}  # Readers fail without these two.
    add_children(element, **{mark: int(marks[mark]) for mark in WRITTEN_MARKS if mark in marks})
    if own_id is not None:
        add_children(element, **{OWN_ID: own_id})
    edges = edges_of(Box(0, box.bounds), whole=True)
    add_children(new_child(element, "bndbox"), **dict(zip(_EDGE_TAGS, edges, strict=True)))
    if box.outline and box.outline.oriented:
        frame = box.outline.frame
        values = *(round(value, 4) for value in frame[:4]), round(frame.angle % math.pi, 6)
        add_children(new_child(element, "robndbox"), **dict(zip(_FRAME_TAGS, values, strict=True)))
    return element


def indented(element: Element, indent: str, line_end: str) -> Element:
    from lxml import etree

    if line_end:
        etree.indent(element, indent)
    return element


def _place(element: Element, old: Box, new: Box) -> None:
    offset = old.shift_to(new.bounds)
    corners = corners_of(element)
    attached = [
        each
        for each in element
        if each.tag in ("polygon", "part") and not (corners and each is corners.holder)
    ]
    if offset is None and any(each.tag == "polygon" for each in attached):
        raise InputError(MASKED)
    frame, rotation = corners.holder if corners else element.find("robndbox"), _rotation(element)
    if corners:
        corners.place(element, new)
    elif frame is not None:
        *parts, angle = (frame.findall(tag)[0] for tag in _FRAME_TAGS)
        for part, value in zip(parts, new.frame[:4], strict=True):
            _set_number(part, value)
        _set_angle(angle, new.frame.angle, math.pi, decimals=6)
    elif rotation is not None and new.outline:
        _set_angle(rotation, math.degrees(new.frame.angle), 360, decimals=2)
    edges = [each for tag in _EDGE_TAGS for each in element.findall(f"bndbox[1]/{tag}")]
    whole = are_whole(map(text_of, edges))
    if len(edges) == 4:
        upright = new if frame is None else new._replace(outline=None)
        for edge, value in zip(edges, edges_of(upright, whole), strict=True):
            _set_number(edge, value)
    if offset is not None:
        offset = whole_offset(offset, whole and frame is None)
        for inner in attached:
            for leaf in _leaves(inner):
                axis, at = _COORDINATE.fullmatch(leaf.tag), number(text_of(leaf))
                if axis and math.isfinite(at):
                    _set_number(leaf, at + float(offset["xy".index(axis[1])]))
    _make_keyframe(element)


def _make_keyframe(element: Element) -> None:
    for flag in _attribute_values(element, "keyframe"):
        set_text(flag, _TRUE.get(text_of(flag), text_of(flag)))


def _set_number(element: Element, value: float, decimals: int = 2) -> None:
    set_text(element, spelt(value, text_of(element), decimals))


def _set_angle(element: Element, angle: float, turn: float, decimals: int) -> None:
    """Within one `turn`. The old number stays if it is the same angle."""
    if not abs(math.remainder(angle - number(text_of(element)), turn)) < 1e-6:
        _set_number(element, angle % turn, decimals)


def _only_annotation(element: Element) -> Annotation | None:
    if element.tag != "object":
        is_holder = element.find("object") is not None
        return (
            Annotation("", None, f"lies inside <{element.tag}>, where it isn't read") if is_holder else None
        )
    first, *more = _annotations(element)
    return first._replace(box=None, fault=_SEVERAL) if more else first


def _annotations(element: Element) -> list[Annotation]:
    """An `<object>` gives one for each of its boxes, and at least one."""
    children, corners = elements(element), corners_of(element)
    understood = (*_SHAPES, *_OF_FAIR1M, *((*corners.tags, "angle") if corners else ()))
    fields: dict[str, object] = {
        child.tag: dict(enumerate(map(text_of, _leaves(child)))) if len(child) else text_of(child)
        for child in children
        if child.tag not in understood
    }
    name = next((each.text for each in _names(element)), None)
    if corners and text_at(element, "coordinate") not in ("", "pixel"):
        return [annotation_of(name, None, fields)._replace(fault="has map coordinates, and no pixels")]
    degrees, view = 0.0, fields.get("pose")
    if "attributes" in fields:
        stated = {text_at(each, "name"): text_at(each, "value") for each in _attributes(element)}
        rotation = stated.pop("rotation", "")
        fields["attributes"], degrees = stated, number(rotation) if says_something(rotation) else 0
    frames = [Frame(*_numbers(child, _FRAME_TAGS)) for child in children if child.tag == "robndbox"]
    boxes = [frame_between(_numbers(each, _EDGE_TAGS), degrees) for each in children if each.tag == "bndbox"]
    shapes = [corners.outline] if corners else frames[:1] or boxes
    found = [annotation_of(name, shape, fields, oriented=bool(frames)) for shape in shapes]
    if isinstance(view, str) and says_something(view):
        found = [each._replace(details=each.details._replace(view=view)) for each in found]
    return found or [annotation_of(name, None, fields)]


def _names(element: Element) -> list[Element]:
    return [each for each in element if each.tag == "name"] or element.findall(_NAMES[1])


def _numbers(element: Element, tags: Iterable[str]) -> list[float]:
    texts = {child.tag: child.text for child in reversed(element)}  # The first of a tag counts.
    return [number(texts.get(tag)) for tag in tags]


def _leaves(element: Element) -> list[Element]:
    return [each for each in element.iterdescendants("*") if not elements(each)]


def _attributes(element: Element) -> list[Element]:
    return element.findall("attributes/attribute")


def _attribute_values(element: Element, name: str) -> list[Element]:
    named = (each for each in _attributes(element) if text_at(each, "name") == name)
    return [value for each in named for value in each.findall("value")]


def _rotation(element: Element) -> Element | None:
    stated = (each for each in _attribute_values(element, "rotation") if says_something(text_of(each)))
    return next(stated, None)


def _holder(wrapper: Element) -> Element:
    """The element whose children are the line's fields: the object, or else the wrapper around the line."""
    return wrapper[-1] if wrapper[-1].tag == "object" else wrapper

"""An XML element's fields by their paths, in which an attribute's name starts with @."""

import copy
import math
from collections.abc import Iterator
from typing import Any

from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.xml_text import (
    Element,
    append,
    elements,
    remove,
    set_text,
    text_at,
    text_of,
)
from hbb2obb_gui.dataset.labels.objects import FieldPath

_TAKEN_WHOLE = ("attribute", "part", "polygon")


def xml_fields(element: Element, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Those that aren't empty. Children of one name are one field."""
    for key, stated in element.items():
        yield (*path, f"@{key!s}"), _text_value(str(stated))
    for name, children in _members(element).items():
        first = children[0]
        if len(children) > 1 or first.tag in _TAKEN_WHOLE:
            value = _value(children)
        else:
            yield from xml_fields(first, (*path, name))
            value = _text_value(text_of(first))
        if value != "":
            yield (*path, name), value


def copy_field(target: Element, source: Element | None, path: FieldPath) -> None:
    """Give the target that field as the source has it, or remove it if the source has none."""
    name, rest = path[0], path[1:]
    if name.startswith("@"):
        set_attribute(target, name[1:], None if source is None else source.get(name[1:]))
        return
    old = _members(target).get(name, [])
    new = [] if source is None else _members(source).get(name, [])
    ours, theirs = _leaf(old), _leaf(new)
    if rest and new:  # The source's other fields in there must not come along.
        copy_field(old[0] if old else append(target, target.makeelement(name)), new[0], rest)
    elif rest and old and (text_of(old[0]) or len(list(xml_fields(old[0]))) > 1):
        copy_field(old[0], None, rest)  # With its last field, the element would go too.
    elif not rest and ours is not None and (theirs is not None or (ours.attrib and not new)):
        set_text(ours, text_of(theirs))
    elif theirs is not None and theirs.attrib and not old:  # Its attributes are fields of their own.
        append(target, target.makeelement(name)).text = text_of(theirs)
    else:
        for each in new:
            append(target, copy.deepcopy(each))
        for each in old:
            remove(target, each)


def set_attribute(element: Element, name: str, value: str | None) -> None:
    """None removes it."""
    if value is not None:
        element.set(name, value)
    elif name in element.attrib:
        del element.attrib[name]


def _leaf(children: list[Element]) -> Element | None:
    """The element whose text is the member's whole value, if there is one."""
    if len(children) != 1:
        return None
    element = children[0].find("value") if children[0].tag == "attribute" else children[0]
    return None if element is None or len(element) else element


def _members(element: Element) -> dict[str, list[Element]]:
    """Its children by tag. Those that CVAT calls `<attribute>` go by their own names."""
    members: dict[str, list[Element]] = {}
    for child in elements(element):
        name = text_at(child, "name") if child.tag == "attribute" else None
        members.setdefault(name or child.tag, []).append(child)
    return members


def _value(children: list[Element]) -> Any:
    if len(children) > 1:
        return [_value([each]) for each in sorted(children, key=lambda each: text_at(each, "name"))]
    (element,) = children
    if element.tag == "attribute" and element.find("value") is not None:
        return _value(element.findall("value"))
    fields = {"/".join(path): value for path, value in xml_fields(element)}
    text = _text_value(text_of(element))
    return fields | {"": text} if fields and text != "" else fields or text


def _text_value(text: str) -> float | str:
    """`1` and `1.0` are one value."""
    return number(text) if math.isfinite(number(text)) else text.strip()

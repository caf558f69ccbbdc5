"""An XML element's fields by their paths, in which an attribute's name starts with @."""

import math
from collections.abc import Iterator
from typing import Any

from hbb2obb_gui.dataset.labels.named import number
from hbb2obb_gui.dataset.labels.objects import FieldPath
from hbb2obb_gui.dataset.labels.xml_text import (
    COMMENT,
    Node,
    parse_xml,
    text_between,
    with_attribute,
    with_child,
    with_texts,
    without,
)

_TAKEN_WHOLE = ("attribute", "part", "polygon")
Element = tuple[str, Node]  # A node, and the text that it was parsed from.


def xml_fields(node: Node, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Those that aren't empty. Children of one name are one field."""
    for name, stated in node.attributes.items():
        yield (*path, f"@{name}"), _text_value(stated)
    for name, nodes in _members(node).items():
        first = nodes[0]
        if len(nodes) > 1 or first.tag in _TAKEN_WHOLE:
            value = _value(nodes)
        else:
            yield from xml_fields(first, (*path, name))
            value = _text_value(first.text)
        if value != "":
            yield (*path, name), value


def xml_with_field(target: Element, source: Element | None, path: FieldPath) -> str:
    """The target's text, with that field as the source has it."""
    (text, node), name = target, path[0]
    if name.startswith("@"):
        before, tag = text_between(text, 0, node.start), text_between(text, node.start, node.inner_start)
        value = source[1].attributes.get(name[1:]) if source else None
        return before + with_attribute(tag, name[1:], value) + text[len(before) + len(tag) :]
    source_text, new = (source[0], _members(source[1]).get(name, [])) if source else ("", [])
    old = _members(node).get(name, [])
    # An element that the source lacks goes with its last field.
    if path[1:] and old and (new or old[0].text.strip() or len(list(xml_fields(old[0]))) > 1):
        return xml_with_field((text, old[0]), (source_text, new[0]) if new else None, path[1:])
    if path[1:] and new:  # The source's other fields in there must not come along.
        empty = f"<{name}></{name}>"
        return with_child(
            text, node, xml_with_field((empty, parse_xml(empty, "")), (source_text, new[0]), path[1:])
        )
    if path[1:]:
        return without(text, old)
    ours, theirs = _leaf(old), _leaf(new)
    content = text_between(source_text, theirs.inner_start, theirs.inner_end).strip() if theirs else ""
    if ours and (theirs or (ours.attributes and not new)):
        return with_texts(text, {ours: content})
    if theirs and theirs.attributes and not old:  # Its attributes are fields of their own.
        return with_child(text, node, f"<{name}>{content}</{name}>")
    for each in reversed(new):
        text = with_child(text, node, text_between(source_text, each.start, each.end))
    return without(text, old)


def _leaf(nodes: list[Node]) -> Node | None:
    """The element whose text is the member's whole value, if there is one."""
    if len(nodes) != 1:
        return None
    node = nodes[0].find("value") if nodes[0].tag == "attribute" else nodes[0]
    return None if node is None or node.children else node


def _members(node: Node) -> dict[str, list[Node]]:
    """Its children by tag. Those that CVAT calls `<attribute>` go by their own names."""
    members: dict[str, list[Node]] = {}
    for child in node.children:
        if child.tag != COMMENT:
            name = child.value("name") if child.tag == "attribute" else None
            members.setdefault(name or child.tag, []).append(child)
    return members


def _value(nodes: list[Node]) -> Any:
    if len(nodes) > 1:
        parts_by_name = sorted(nodes, key=lambda each: each.value("name") or "")
        return [_value([each]) for each in parts_by_name]
    (node,) = nodes
    if node.tag == "attribute" and node.find("value"):
        return _value(node.all("value"))
    fields = {"/".join(path): value for path, value in xml_fields(node)}
    text = _text_value(node.text)
    return fields | {"": text} if fields and text != "" else fields or text


def _text_value(text: str) -> float | str:
    """`1` and `1.0` are one value."""
    return number(text) if math.isfinite(number(text)) else text.strip()

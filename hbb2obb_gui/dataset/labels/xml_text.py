"""XML with the place of every element, so that an edit changes nothing else."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from xml.parsers import expat

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.labels.named import Source, editable_text
from hbb2obb_gui.dataset.text import Encoding

COMMENT = "!"
_DEEPEST = 100
_START_TAG = re.compile(rb"""<[^>"']*(?:(?:"[^"]*"|'[^']*')[^>"']*)*>""")
_ATTRIBUTE = re.compile(r"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_DECLARED = re.compile(rb"\s*<\?xml[^>]*encoding=.((?!utf)[\w-]+)", re.IGNORECASE)


@dataclass(eq=False, slots=True)
class Node:
    """An element. Its positions are byte offsets into the text as UTF-8."""

    tag: str
    attributes: dict[str, str]
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    text: str = ""
    children: list["Node"] = field(default_factory=list)

    def all(self, tag: str) -> list["Node"]:
        return [child for child in self.children if child.tag == tag]

    def find(self, *path: str) -> "Node | None":
        child = next((child for child in self.children if child.tag == path[0]), None)
        return child.find(*path[1:]) if child and path[1:] else child

    def value(self, *path: str) -> str | None:
        return node.text.strip() if (node := self.find(*path)) else None

    def leaves(self) -> Iterator["Node"]:
        for child in self.children:
            yield from child.leaves() if child.children else [child] * (child.tag != COMMENT)


def decode_xml(content: bytes, source: Source) -> tuple[str, Encoding, bool]:
    """Also gives whether any letter may be written as it is.

    That needs the declared encoding to be Unicode too: editors change an encoding, but not its declaration.
    """
    declared = (
        found[1].decode().lower().replace("gb2312", "gb18030")
        if (found := _DECLARED.match(content))
        else None
    )
    try:
        text, encoding = editable_text(content, source._replace(codec=source.codec or declared))
    except LookupError as error:
        raise InputError(f"{source.file}: its encoding can't be read ({error}). Save it as UTF-8.") from None
    return text, encoding, encoding.is_unicode and not declared


def parse_xml(text: str, file: str) -> Node:
    data, parser = text.encode(errors="surrogateescape"), expat.ParserCreate("utf-8")
    lead = len(data) - len(data.lstrip())  # A declaration must come first.
    open_nodes = [Node("", {}, 0, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        found = _START_TAG.match(data, lead + parser.CurrentByteIndex)
        if not found or len(open_nodes) > _DEEPEST:
            raise InputError(f"{file} is nested too deeply. Export it again.")
        open_nodes[-1].children.append(node := Node(tag, attributes, *found.span()))
        open_nodes.append(node)

    def end(tag: str) -> None:
        node = open_nodes.pop()
        node.inner_end = node.end = node.inner_start
        if not data.endswith(b"/>", 0, node.inner_start):
            node.inner_end = lead + parser.CurrentByteIndex
            node.end = data.index(b">", node.inner_end) + 1

    def characters(more: str) -> None:
        open_nodes[-1].text += more

    def comment(_: str) -> None:
        at = lead + parser.CurrentByteIndex
        open_nodes[-1].children.append(Node(COMMENT, {}, at, at, at, data.index(b"-->", at + 4) + 3))

    def entity(*_: object) -> None:
        raise InputError(
            f"{file} declares an XML entity. Entities can read other files or fill the memory, so they "
            "are refused. Remove its <!DOCTYPE …> and write the text out."
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.CommentHandler, parser.EntityDeclHandler = characters, comment, entity
    try:
        parser.Parse(data[lead:], True)
    except expat.ExpatError as error:
        place = f"{file}, line {error.lineno + data.count(10, 0, lead)}, column {error.offset + 1}"
        cause = expat.ErrorString(error.code)
        raise InputError(f"{place}: this is not valid XML ({cause}). Mend it, or move it away.") from None
    return next(node for node in open_nodes[0].children if node.tag != COMMENT)


def with_texts(text: str, texts: Mapping[Node, str]) -> str:
    """The nodes are those of `text`, and their new texts are XML. Spaces around an old text stay."""
    data = text.encode()
    for node in sorted(texts, key=lambda node: -node.start):
        start, end, new = node.inner_start, node.inner_end, texts[node].encode()
        if node.end == start:
            start, new = start - 2, b">%s</%s>" % (new, node.tag.encode())
        elif (old := data[start:end]).strip():
            start, end = end - len(old.lstrip()), start + len(old.rstrip())
        data = data[:start] + new + data[end:]
    return data.decode()


def without(text: str, nodes: list[Node]) -> str:
    """The text without these nodes, and without the spaces before them."""
    data = text.encode()
    for node in sorted(nodes, key=lambda node: -node.start):
        data = data[: node.start].rstrip() + data[node.end :]
    return data.decode()


def with_child(text: str, parent: Node, child: str) -> str:
    """`child` is XML. It comes last, after the same white space as the child before it."""
    if not parent.children:
        return with_texts(text, {parent: child})
    data, last = text.encode(), parent.children[-1]
    lead = data[len(data[: last.start].rstrip()) : last.start]
    return (data[: last.end] + lead + child.encode() + data[last.end :]).decode()


def with_attribute(tag: str, name: str, value: str | None) -> str:
    """`tag` is a start tag. None removes the attribute."""
    new = "" if value is None else f' {name}="{escape(value)}"'
    for found in _ATTRIBUTE.finditer(tag):
        if found[1] == name:
            return tag[: found.start()] + new + tag[found.end() :]
    end = len(tag.rstrip("/> \t\r\n"))
    return tag[:end] + new + tag[end:]


def text_between(text: str, start: int, end: int) -> str:
    """Between two of a node's positions."""
    return text.encode()[start:end].decode()

"""XML through lxml. A file is also cut into the text of its root's children, so an edit changes one alone.

lxml writes every changed child. Only the cutting is ours: lxml would respell the untouched objects in a file
from Python's ElementTree, which writes `<pose />` and `&#233;`.
"""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.text import Encoding, decode, usual_line_end

if TYPE_CHECKING:
    from lxml.etree import _Element

    Element = _Element
else:
    Element = object  # lxml is imported only once there is XML to read.

_DEEPEST = 100
_DECLARED_CODE_PAGE = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf)([\w.:-]+)""", re.IGNORECASE)
_MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<!DOCTYPE[^>\[]*(?:\[.*?]\s*)?>"""
    r"""|<[^>"']*(?:(?:"[^"]*"|'[^']*')[^>"']*)*>""",
    re.DOTALL,
)


def decode_xml(content: bytes, name: str, codec: str | None) -> tuple[str, Encoding]:
    """Valid Unicode outranks the declaration, which editors leave unchanged when they convert a file."""
    declared = _DECLARED_CODE_PAGE.match(content)
    if declared and content.isascii():  # New letters become references, which suit any declaration.
        return content.decode(), Encoding("ascii")
    return decode(content, name, codec or (declared[1].decode() if declared else None), guess=False)


def parse_xml(text: str, name: str) -> Element:
    """The root, with no default namespace in its tags. A tag with a prefix belongs to another vocabulary."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, encoding="utf-8")
    try:
        root = etree.fromstring(text.encode().lstrip(), parser)  # A declaration must come first.
    except etree.XMLSyntaxError as error:
        place, cause = f"{name}, line {error.lineno}", re.sub(r", line \d+, column \d+$", "", error.msg)
        raise InputError(f"{place}: this is not valid XML ({cause}). Mend it, or move it away.") from None
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():  # type: ignore[union-attr]
        raise InputError(
            f"{name} declares an XML entity. Entities can read other files or fill the memory, so they "
            "are refused. Remove its <!DOCTYPE …> and write the text out."
        )
    if None in root.nsmap:
        for element in root.iter(f"{{{root.nsmap[None]}}}*"):
            element.tag = etree.QName(element).localname
    return root


def cut_children(text: str, name: str, inside: str = "") -> tuple[str, tuple[str, ...], str]:
    """Valid XML up to its root's start tag; each child or comment, with the space before it; the rest.

    `inside` names a child of the root, which is then cut in its place.
    """
    cuts, depth = list[int](), 0
    for markup in _MARKUP.finditer(text):
        tag = markup[0]
        if tag[1] in "!?":
            if depth == 1 and tag.startswith("<!--"):
                cuts.append(markup.end())
            continue
        if depth == 1 and inside and re.match(rf"<{inside}[\s/>]", tag):
            cuts, depth, inside = [], 0, ""
        if tag[1] == "/":
            depth -= 1
        elif tag[-2] != "/":
            depth += 1
        if depth == 1 or not cuts:
            cuts.append(markup.end())
        elif depth > _DEEPEST:
            raise InputError(f"{name} is nested too deeply. Export it again.")
        if not depth:
            break
    lines = tuple(text[start:end] for start, end in pairwise(cuts))
    return text[: cuts[0]], lines, text[cuts[-1] :]


def parse_piece(text: str) -> Element:
    """An element around a piece of a valid file, which may start with stray text."""
    from lxml import etree

    # `recover` lets it use a namespace prefix that the file's root declares.
    parser = etree.XMLParser(resolve_entities=False, strip_cdata=False, recover=True)
    return etree.fromstring(f"<_>{text}</_>".encode(errors="replace"), parser)


def piece_text(wrapper: Element, like: str) -> str:
    """The inverse of `parse_piece`, with the line ends and the form of empty elements that `like` has."""
    from lxml import etree

    if "/>" not in like:
        for element in wrapper.iter("*"):
            element.text = element.text or ""
    text = etree.tostring(wrapper, encoding="unicode").removeprefix("<_>").removesuffix("</_>")
    return text.replace("\n", usual_line_end(like))


def elements(parent: Element) -> list[Element]:
    """Its children, without comments."""
    return [child for child in parent if isinstance(child.tag, str)]


def text_of(element: Element | None) -> str:
    """Its own text, without that of its children or the space around it."""
    if element is None:
        return ""
    tails = "".join(child.tail or "" for child in element) if len(element) else ""
    return ((element.text or "") + tails).strip()


def text_at(parent: Element, path: str) -> str:
    return text_of(parent.find(path))


def set_text(element: Element, text: str) -> None:
    """The space around its old text stays."""
    old = element.text or ""
    element.text = old.replace(old.strip(), text) if old.strip() else text
    for child in element:
        child.tail = None


def new_child(parent: Element, tag: str) -> Element:
    """For a new parent, which is indented afterwards."""
    child = parent.makeelement(tag)
    parent.append(child)
    return child


def add_children(parent: Element, **texts: object) -> None:
    for tag, text in texts.items():
        new_child(parent, tag).text = str(text)


def append(parent: Element, child: Element) -> Element:
    """It comes last, after the same space as the child before it."""
    child.tail = None
    if len(parent):
        last = parent[-1]
        before = _text_before(parent, last)
        child.tail, last.tail = last.tail, before[len(before.rstrip()) :]
    parent.append(child)
    return child


def remove(parent: Element, child: Element) -> None:
    """With the space before it."""
    previous, kept = child.getprevious(), _text_before(parent, child).rstrip() + (child.tail or "")
    if previous is None:
        parent.text = kept
    else:
        previous.tail = kept
    parent.remove(child)


def _text_before(parent: Element, child: Element) -> str:
    previous = child.getprevious()
    return (parent.text if previous is None else previous.tail) or ""

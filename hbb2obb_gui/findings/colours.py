"""How each kind is drawn: an Okabe–Ito colour, and dashes for those who can't tell the colours apart."""

from hbb2obb_gui.findings.compare import Kind

_CHECK = ("#3d9be0", (1.0, 1.0, 1.0, 4.0))
LOOKS: dict[int, tuple[str, tuple[float, ...]]] = {  # Dashes and gaps are in line widths.
    Kind.MATCHED: ("#009e73", ()),
    Kind.EXTRA: ("#56b4e9", (3.0, 2.0)),
    Kind.CONFLICT: ("#cc79a7", (4.0, 1.5, 1.0, 1.5)),
    Kind.MISPLACED: ("#f0e442", (4.0, 1.0, 1.0, 1.0, 1.0, 1.0)),
    Kind.DUPLICATE: ("#e69f00", (7.0, 1.5)),
    Kind.MISSED: ("#d55e00", (1.0, 1.0)),
    Kind.EMPTY: _CHECK,
    Kind.OUTSIDE: _CHECK,
    Kind.UNKNOWN_CLASS: _CHECK,
    Kind.UNLIKE: ("#b79cff", (2.0, 1.0, 2.0, 3.0)),
    Kind.FIT: ("#ffb3a0", (6.0, 1.0, 2.0, 1.0)),
    Kind.DISPUTED: ("#ff5c8a", (3.0, 1.0, 3.0, 1.0, 1.0, 1.0)),
    Kind.UNCHECKED: ("#d5d9e0", (12.0, 1.0)),
}

"""How each kind is drawn: an Okabe–Ito colour, and dashes for those who can't tell the colours apart."""

from hbb2obb_gui.findings.kinds import BY_CODE  # TEMPORARY

LOOKS = {code: kind.style for code, kind in BY_CODE.items()}

"""Write docs/keys.md from the table of commands. A test fails while the two differ."""

from pathlib import Path

from hbb2obb_gui.ui.commands.keymap import Keymap
from hbb2obb_gui.ui.commands.table import GALLERY_KEYS, MOUSE

INTRODUCTION = """# Keys

`?` shows this list in the window, and Edit → Keys changes it. On macOS, Ctrl is ⌘.

Keys work wherever the focus is, except in a text field; Tab and the arrows act on boxes only while the canvas
has the focus (Esc returns there). On a non-Latin layout, a key counts as the Latin one at its position.
Keys that decide ignore auto-repeat, and rest for 200 ms after the image changes or its detections arrive.
"""


def page() -> str:
    sections: dict[str, list[str]] = {}
    for menu, keys, title in Keymap({}).help_lines():
        shown = ", ".join(f"`{key.replace('⌘', 'Ctrl+')}`" for key in keys)
        sections.setdefault(menu, []).append(f"| {shown} | {title} |\n")
    for name, inputs in (("Mouse", MOUSE), ("Gallery", GALLERY_KEYS)):
        sections[name] = [f"| {gesture} | {effect} |\n" for gesture, effect in inputs]
    order = dict.fromkeys(["Review", "Go", "Edit", "Mouse", *sections])
    tables = (f"\n## {name}\n\n| input | does |\n|---|---|\n{''.join(sections[name])}" for name in order)
    return INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs/keys.md").write_text(page(), encoding="utf-8")

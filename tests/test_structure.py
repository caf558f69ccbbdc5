"""Rules of docs/architecture.md that neither the type checker nor the import contracts can see."""

import ast
import re
from collections import defaultdict

from tests.support import REPOSITORY

SOURCES = {path: path.read_text("utf-8") for path in (REPOSITORY / "hbb2obb_gui").rglob("*.py")}
ENTRY_POINTS = {"add_arguments", "run", "main"}  # Of each command, and of each child process.


def test_no_public_name_is_defined_twice():
    places = defaultdict(list)
    for path, source in SOURCES.items():
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef | ast.FunctionDef):
                names = [node.name]
            else:
                targets = getattr(node, "targets", [getattr(node, "target", None)])
                names = [
                    each.id
                    for top in filter(None, targets)
                    for each in ast.walk(top)
                    if isinstance(each, ast.Name)
                ]
            for name in names:
                if not name.startswith("_") and name not in ENTRY_POINTS:
                    places[name].append(path.relative_to(REPOSITORY).as_posix())
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_nothing_reaches_through_the_reviewer_or_assigns_to_it():
    pattern = re.compile(r"reviewer\._.*|reviewer(?:\.\w+)+ [-+|]?= .*")
    assert [line for source in SOURCES.values() for line in pattern.findall(source)] == []

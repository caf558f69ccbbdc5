"""The suite doesn't run the benchmarks and scripts, so it checks that what they import is still there."""

import ast

import pytest

from tests.support import REPOSITORY


@pytest.mark.parametrize("folder", ["benchmarks", "examples", "scripts"])
def test_what_a_script_imports_from_the_package_exists(folder):
    for path in (REPOSITORY / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hbb2obb_gui"):
                exec(compile(ast.Module([node], []), path, "exec"), {})

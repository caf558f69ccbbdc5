"""Start a part of this package in a process of its own."""

import sys
from pathlib import Path


def child_command(module: str, call: str, *arguments: str) -> list[str]:
    """`call` is code, such as `main()`. A stray `random.py` in the working folder is never imported."""
    package_folder = str(Path(__file__).parent.parent)
    code = f"import sys; sys.path.append({package_folder!a}); import {module} as m; sys.exit(m.{call})"
    return [sys.executable, "-P", "-c", code, *arguments]

"""Run an earlier release, to get the stores that it really wrote."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import REPOSITORY


def python_of(commit, folder):
    """Unpack the release into `folder`. Gives a function that runs Python there, and gives its output."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    archive = subprocess.run(
        ["git", "archive", commit, "hbb2obb_gui", "tests"], cwd=REPOSITORY, capture_output=True
    )
    if archive.returncode:
        pytest.skip("this checkout lacks the release's commit")
    (folder / "release.tar").write_bytes(archive.stdout)
    subprocess.run(["tar", "xf", "release.tar"], cwd=folder, check=True)

    def run(*arguments):
        command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": ""}
        return subprocess.check_output(command, cwd=folder, env=environment, encoding="utf-8")

    return run

"""Make .venv and, on Debian or Ubuntu, install Qt's system libraries. Any Python from 3.8 can run this."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
FOR_TESTS = ["git", "poppler-utils", "xdotool", "xvfb"]


def set_up(dev):
    """Does nothing where all is in place."""
    if not _works(PYTHON, "-m", "pip", "--version"):
        if not _find_python():
            _install_system_packages(["python3", "python3-venv"])
        python = _find_python() or sys.exit("Install Python 3.11 or newer, or name one in PYTHON.")
        _run(*python, "-m", "venv", "--clear", VENV)
    stamps = [VENV / "installed-app.toml"]
    if dev:
        stamps.append(VENV / "installed-dev.toml")
    project = (ROOT / "pyproject.toml").read_bytes()
    if not stamps[-1].exists() or stamps[-1].read_bytes() != project:
        print(
            "Installing Python packages into .venv. The first time, that takes a few minutes.",
            file=sys.stderr,
        )
        target = ".[dev,transformers]" if dev else "."
        _run(PYTHON, "-m", "pip", "install", "--quiet", "--prefer-binary", "--editable", target)
        for stamp in stamps:
            stamp.write_bytes(project)
    # This imports the package, so it must follow the installation of the package's dependencies.
    code = "from hbb2obb_gui.ui.platform import DEBIAN_PACKAGES as names; print(names)"
    for_qt = subprocess.check_output([PYTHON, "-c", code], cwd=ROOT, text=True).split()
    _install_system_packages(for_qt + FOR_TESTS if dev else for_qt)


def run_module(module, *arguments):
    """In .venv, in place of this process. Windows has no such thing, so there this one waits."""
    command = [str(PYTHON), "-P", "-m", module, *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


def _find_python():
    named = [[os.environ["PYTHON"]]] if os.environ.get("PYTHON") else []
    versions = [command for n in range(11, 15) for command in ([f"python3.{n}"], ["py", f"-3.{n}"])]
    check = "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))"
    return next((each for each in (*named, [sys.executable], *versions) if _works(*each, "-c", check)), None)


def _install_system_packages(packages):
    if not shutil.which("apt-get"):
        return
    listing = subprocess.check_output(
        ["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n"], text=True
    )
    # Newer releases add t64 to some names.
    installed = set(re.findall(r"^installed (\S+?)(?:t64)?$", listing, re.MULTILINE))
    if missing := [package for package in packages if package not in installed]:
        print("Installing system packages:", *missing, file=sys.stderr)
        apt = ["sudo"] * (os.geteuid() != 0) + ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        _run(*apt, "update")
        _run(*apt, "install", "-y", *missing, stdout=subprocess.DEVNULL)


def _works(*command):
    try:
        return subprocess.run(command, capture_output=True).returncode == 0
    except OSError:
        return False


def _run(*command, **options):
    if status := subprocess.call(command, cwd=ROOT, **options):
        sys.exit(f"This failed with status {status}: {' '.join(map(str, command))}")

"""Run a command on copies of a dataset, each in a process that is killed at another line of the batch.

Usage: kill_at.py DATASET OUT KILLS COMMAND [OPTION ...]. The copy OUT/whole is left to finish.
"""

import os
import random
import shutil
import signal
import sys
from importlib import import_module
from itertools import count
from pathlib import Path

import filelock  # noqa: F401  Imported once here, and not by every child.

from hbb2obb_gui.cli.main import main
from hbb2obb_gui.core import files
from hbb2obb_gui.review import batch
from hbb2obb_gui.store import database, history

WATCHED = {module.__file__ for module in (batch, files, history, database)}
dataset, out, kills, command, *options = sys.argv[1:]
import_module("hbb2obb_gui.cli.rewrite")


def run(name, fatal_line):
    """Gives the number of lines that were run."""
    copy, lines, rewrite_files = shutil.copytree(dataset, Path(out, name)), count(), batch.rewrite_files

    def trace(frame, event, _):
        if event == "line" and next(lines) == fatal_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace if frame.f_code.co_filename in WATCHED else None

    def traced(*arguments):
        sys.settrace(trace)
        rewrite_files(*arguments)
        sys.settrace(None)

    batch.rewrite_files = traced
    assert main([command, str(copy), *options]) == 0
    batch.rewrite_files = rewrite_files
    return next(lines)


total = run("whole", None)
# The last lines lie past the commit, which few seeded points would reach.
for line in {*random.Random(7).sample(range(total), int(kills)), *range(total - 1, total - 60, -12)}:
    if (child := os.fork()) == 0:
        try:
            run(f"killed-{line}", line)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL

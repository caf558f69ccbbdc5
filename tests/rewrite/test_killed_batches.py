import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.rewrite.rig import NEW, A, B, answer_extra, dataset_in, delete, opened, remembered
from tests.support import snapshot

REMAP = ["remap", "--class_map", "0=1,2=0", "--drop_unlisted"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the killed processes are forked")
@pytest.mark.parametrize("command", [REMAP, ["restore", "--yes"]], ids=lambda command: command[0])
def test_a_killed_command_is_all_or_nothing(tmp_path, cli, command):
    root = dataset_in(tmp_path)
    with opened(root) as session:
        answer_extra(session, A, "reject")
        answer_extra(session, NEW, "accept")
        delete(session, B)
        session.save()
    if command is not REMAP:
        assert cli("remap", root, "--class_map", "0=2,1=0,2=1")[0] == 0
    script, out = Path(__file__).with_name("kill_at.py"), tmp_path / "copies"
    subprocess.run([sys.executable, script, root, out, "25", *command], check=True, stdout=subprocess.DEVNULL)

    old, new = ((snapshot(each), remembered(each)) for each in (root, out / "whole"))
    outcomes = Counter()
    for copy in out.glob("killed-*"):
        outcomes["torn until opened"] += snapshot(copy) not in (old[0], new[0])
        in_store = remembered(copy)
        assert (snapshot(copy), in_store) in (old, new), copy.name
        outcomes["new" if snapshot(copy) == new[0] else "old"] += 1
    assert min(outcomes["old"], outcomes["new"], outcomes["torn until opened"]) > 0, outcomes

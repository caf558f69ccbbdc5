import json
import os

import pytest

from tests.review.other_formats import FORMATS
from tests.review.reviewing import finish, start_child

SCRIPT = """
    import json
    from hbb2obb_gui.store import location
    from tests.review.killing import kill_everywhere
    local = kill_everywhere(root / "local", 100, seed=1)
    location.LOCAL_FILE_SYSTEMS = frozenset()  # As on a share, with no write-ahead log.
    print(json.dumps([local, kill_everywhere(root / "share", 12, seed=2)]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_review_killed_anywhere_loses_nothing(tmp_path):
    local, share = json.loads(finish(start_child(SCRIPT, tmp_path)))
    assert (local["SIGKILL"], share["SIGKILL"]) == (100, 12)
    assert local["SIGXFSZ"] >= 10 and local["had unsaved work"] >= 30 and local["left a partial file"] >= 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("form", FORMATS)
def test_nor_does_one_of_another_format(tmp_path, form):
    script = f"""
        import json
        from tests.review.killing import kill_everywhere
        print(json.dumps(kill_everywhere(root, 30, seed=3, form={form!r})))
    """
    seen = json.loads(finish(start_child(script, tmp_path)))
    assert seen["SIGKILL"] == 30 and seen["had unsaved work"] >= 8

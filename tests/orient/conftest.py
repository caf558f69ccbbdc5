from functools import partial

import pytest

from hbb2obb_gui.core.jobs import Job
from tests.orient import stand_in
from tests.window.conftest import launch as launch


@pytest.fixture
def cars(tmp_path, monkeypatch):
    stand_in.stand_in(monkeypatch.setattr)
    monkeypatch.setenv(stand_in.LOG, str(tmp_path / "prompts"))
    monkeypatch.setenv(stand_in.HOLD, str(tmp_path / "hold"))
    return stand_in.make_cars(tmp_path / "cars")


@pytest.fixture
def orient(cli, cars):
    def run(*options, data=cars):
        status, out, err = cli("orient", data, *options)
        assert status == 0, err
        return out

    return run


@pytest.fixture
def children(monkeypatch):
    def with_stand_in(function, child=None, **more):
        return Job(partial(stand_in.run, function) if child else function, child, **more)

    monkeypatch.setattr("hbb2obb_gui.ui.jobs.Job", with_stand_in)

import json

import pytest

from tests.report.street import make_street


@pytest.fixture
def street(tmp_path):
    return make_street(tmp_path)


@pytest.fixture
def report(cli, street):
    """Runs `report` on the street."""
    return lambda *options: cli("report", street, "--predictions", street.parent / "guesses", *options)


@pytest.fixture
def report_json(report):
    def run(*options):
        status, out, err = report("--format", "json", *options)
        assert status == 0, err
        return json.loads(out)

    return run

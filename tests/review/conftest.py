import pytest

from tests.review.reviewing import launch, make_dataset


@pytest.fixture
def root(tmp_path):
    return make_dataset(tmp_path / "data")


@pytest.fixture
def notices():
    return []


@pytest.fixture
def session(root, notices):
    with launch(root, notices) as session:
        yield session

from tests.review.conftest import notices, root, session  # noqa: F401

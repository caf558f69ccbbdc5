"""The README stays short, and the links among the pages lead somewhere."""

import re

import pytest

from tests.support import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [README, REPOSITORY / "CHANGELOG.md", REPOSITORY / "models/README.md", *REPOSITORY.glob("docs/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them: punctuation goes, spaces become hyphens, and repeats are numbered."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{n}" if (n := names[:i].count(name)) else name for i, name in enumerate(names)}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page)):
        path, _, anchor = link.partition("#")
        file = page.parent / (path or page.name)
        if not file.exists() or (anchor and anchor not in anchors(file)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.relative_to(REPOSITORY).as_posix())
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "b.md").write_text("# Twice\n## Twice\n### `--fast`, at 1.0\n```sh\n# comment\n```\n")
    good = ["b.md", "b.md#twice-1", "b.md#--fast-at-10", "#top", "https://example.org/c.md"]
    bad = ["c.md", "b.md#twice-2", "b.md#comment", "#twice"]
    (tmp_path / "a.md").write_text("# Top\n" + " ".join(f"[text]({link})" for link in good + bad))
    assert broken_links(tmp_path / "a.md") == bad


def test_the_readme_is_under_100_lines():
    assert len(README.read_text("utf-8").splitlines()) < 100

"""The manual names only what exists, and its library example runs."""

import re
from pathlib import Path

import pytest

from replik.core.store.database import Transaction
from tests.pictures import photo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    text = page.read_text()
    for path in re.findall(r"`((?:core|workers|ops)/[\w./]*)`", text):
        assert (ROOT / path).exists(), path
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_architecture_page_names_every_table():
    text = (ROOT / "docs" / "architecture.md").read_text()
    assert [name for name in Transaction.NAMES if f"`{name}`" not in text] == []


def test_the_library_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    photo(1).save("photos/harbour.jpg")
    photo(1).crop((40, 40, 400, 300)).save("ad.jpg")
    photo(2).save("logo.png")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), flags=re.S)[1], {})
    printed = capsys.readouterr().out
    assert "harbour.jpg replica" in printed
    assert "Comparison(verdict='replica'" in printed

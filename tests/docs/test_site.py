"""`make docs` builds a whole site that needs no other host, and refuses a broken link."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.docs.pages import PAGES
from tests.support.browsing import chromium
from tests.support.server import Process, eventually, free_port
from tests.support.services import listening
from tests.support.tools import ROOT


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    make = ["make", "docs", f"DOCS={folder}", f"PYTHON={sys.executable}"]
    result = subprocess.run(make, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder


def test_the_navigation_and_the_lists_of_pages_have_every_page():
    in_navigation = re.findall(r"(?m)^ +- (?:.*: )?(\S+\.md)$", (ROOT / "mkdocs.yml").read_text())
    assert sorted(in_navigation) == sorted([*PAGES, "CHANGELOG.md"])
    readme, index = ((ROOT / name).read_text() for name in ("README.md", "docs/index.md"))
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []
    in_docs = [page.removeprefix("docs/") for page in PAGES[1:]]
    assert [page for page in in_docs if f"]({page})" not in index] == ["index.md"]


@pytest.mark.slow
def test_every_link_and_image_of_the_site_leads_to_a_file_of_its_own(built):
    pages = list((built / "site").rglob("index.html"))
    assert len(pages) == len([*PAGES, "CHANGELOG.md"])
    for page in pages:
        for tag, address in re.findall(r'<(\w+) [^>]*?(?:href|src)="([^"#]+)', page.read_text()):
            if re.match(r"(\w+:)?//", address):
                assert tag == "a", f"{page} loads {address}"
            else:
                assert (page.parent / address).exists(), f"{page} links to {address}"


@pytest.mark.slow
def test_the_python_reference_has_the_docstrings(built):
    text = (built / "site/docs/reference/python/index.html").read_text()
    for name in ("train", "Model.predict", "Client.retrain", "sklearn.FoldstackRegressor.fit"):
        assert f'id="foldstack.{name}"' in text
    assert "The name of the column to predict, or a list of such names." in text
    assert "<blockquote>" not in text  # An example's >>> was taken for Markdown.


@pytest.mark.slow
def test_search_finds_a_page_without_asking_another_host(built):
    port, outside = free_port(), []
    url, command = f"http://127.0.0.1:{port}/", (sys.executable, "-m", "http.server")
    with (
        Process("--bind", "127.0.0.1", port, command=command, cwd=built / "site"),
        chromium() as browser,
    ):
        eventually(lambda: listening(port))
        page = browser.new_page()
        page.context.route(
            lambda address: not address.startswith(url),
            lambda route: outside.append(route.request.url) or route.abort(),
        )
        page.goto(f"{url}docs/architecture/")
        page.get_by_role("button", name="Search").first.click()
        page.get_by_placeholder("Search").fill("Hellinger")
        page.locator("a", has_text="Hellinger").first.click()
        expect(page).to_have_url(re.compile("docs/reference/monitoring/"))
    assert outside == []


@pytest.mark.slow
@pytest.mark.parametrize("link", ["docs/absent.md", "docs/tutorial.md#absent"])
def test_a_broken_link_or_anchor_fails_the_build(link, tmp_path):
    for name in ("Makefile", "mkdocs.yml", "requirements-docs.txt"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "docs").mkdir()
    for name in ("docs/tutorial.md", "CHANGELOG.md"):
        (tmp_path / name).write_text("# A page\n")
    make = ["make", "docs", f"DOCS_TOOLS={ROOT / '.venv-docs'}", f"PYTHON={sys.executable}"]
    for address, succeeds in (("docs/tutorial.md#a-page", True), (link, False)):
        (tmp_path / "README.md").write_text(f"# Foldstack\n\n[A link]({address})\n")
        result = subprocess.run(make, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr

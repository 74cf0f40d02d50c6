"""Every example of the README and the manual runs, and gives what its page says."""

import re

import pytest

from tests.docs import expected, expected_guides  # noqa: F401 (It adds its checks.)
from tests.docs.pages import CODE, PAGES, blocks_of, run
from tests.support.server import Server
from tests.support.tools import ROOT

NOT_CODE = {"text", "json", "yaml", "toml", "csv", "mermaid"}
BLOCKS = {page: blocks_of((ROOT / page).read_text()) for page in PAGES}
WITH_EXAMPLES = [page for page in PAGES[1:] if any(each.is_run for each in BLOCKS[page])]
# The addresses that a page may show, each with the fixture and the method that make a real one.
STAND_INS = {
    r"postgresql://[^\s'\"]*db\.example\.com[^\s'\"]*": ("postgres", "new_database"),
    r"s3://bucket": ("s3", "new_prefix"),
}


@pytest.fixture(scope="module")
def manuals_server(tmp_path_factory):
    """One for all the pages, since starting a server takes longer than most pages do."""
    with Server(tmp_path_factory.mktemp("store"), "--demo") as running:
        yield running


def follow(page, server, folder, request):
    code = "".join(each.code for each in BLOCKS[page] if each.is_run)
    addresses = {
        shown: getattr(request.getfixturevalue(fixture), method)()
        for pattern, (fixture, method) in STAND_INS.items()
        for shown in set(re.findall(pattern, code))
    }
    addresses["https://hooks.example.com"] = server.url
    before = versions(server)
    outputs = run(BLOCKS[page], folder, server.url, addresses)
    shared = {name for name, _ in before} & {name for name, _ in versions(server) - before}
    assert not shared, "The pages share a server, so each needs model names of its own."
    if check := expected.CHECKS.get(page):
        check(outputs, server, folder)


def versions(server):
    found, cursor = set(), ""
    while cursor is not None:
        page = server.get("/models", params={"limit": 200, "cursor": cursor}).json()
        found |= {(each["name"], each["version"]) for each in page["items"]}
        cursor = page["next_cursor"]
    return found


def test_the_readme_works_as_typed(server, tmp_path, request):
    follow("README.md", server, tmp_path, request)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_page_works_as_typed(page, manuals_server, tmp_path, request):
    follow(page, manuals_server, tmp_path, request)


def test_each_check_belongs_to_a_page_that_is_run():
    assert expected.CHECKS.keys() <= {"README.md", *WITH_EXAMPLES}


@pytest.mark.parametrize("page", PAGES)
def test_each_block_is_run_or_says_why_not_and_what_covers_it(page):
    text = (ROOT / page).read_text()
    assert len(re.findall(r"(?m)^[ >]*(```|~~~)", text)) == 2 * len(BLOCKS[page])
    assert text.count("<!-- Not run") == sum(bool(each.excuse) for each in BLOCKS[page])
    for block in BLOCKS[page]:
        assert block.language in CODE | NOT_CODE, f"line {block.line}"
        if block.excuse:
            found = re.fullmatch(r"\w.+\. See (.+)", block.excuse)
            assert found, block.excuse
            for cover in found[1].split(", "):
                path, _, test = cover.partition("::")
                assert (ROOT / path).is_file(), cover
                assert not test or f"def {test}(" in (ROOT / path).read_text(), cover

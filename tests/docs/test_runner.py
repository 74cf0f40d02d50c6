"""The runner of the manual's examples notices what it should."""

import pytest

from tests.docs.pages import blocks_of, run


def page(*blocks):
    return blocks_of("".join(f"```{language}\n{code}\n```\n\n" for language, code in blocks))


def test_blocks_share_their_names_and_exported_variables(server, tmp_path):
    blocks = page(
        ("python", "import os\nfirst = 1"),
        ("sh", "export SECOND=2\n(exit 3)    # exits with 3"),
        ("text", "no code"),
        ("python", "print(first, os.environ['SECOND'])"),
        ("sh", "curl \\\n  localhost:8000/models/absent    # answers 404"),
    )
    outputs = run(blocks, tmp_path, server.url)
    assert outputs.of("print") == "1 2\n"
    assert '"status":404' in outputs.of("absent").replace(" ", "")


@pytest.mark.parametrize(
    "block",
    [
        ("python", "1 / 0"),
        ("sh", "false\ntrue"),
        ("sh", "false | cat"),
        ("sh", "true    # exits with 3"),
        ("sh", "curl localhost:8000/models/absent"),
        ("sh", "curl localhost:8000/models/absent    # answers 422"),
        ("sh", "foldstack serve --no-such-option"),
        ("sh", "echo https://example.com"),
    ],
    ids=lambda block: block[1],
)
def test_a_failure_names_its_block(block, server, tmp_path):
    with pytest.raises(AssertionError, match="at line 5 "):
        run(page(("sh", "true"), block, ("sh", "true")), tmp_path, server.url)

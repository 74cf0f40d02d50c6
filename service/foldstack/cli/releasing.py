"""The commands for aliases and their challengers."""

from collections import ChainMap
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from foldstack.cli import display
from foldstack.cli.options import Reason, Reference, WithExitCode

if TYPE_CHECKING:
    from foldstack.client.client import Client

Alias = Annotated[str, Argument(metavar="NAME@ALIAS", help="Such as churn@production.")]
Expected = Annotated[int | None, Option(help="Change nothing unless the alias has this version.")]
_EXIT_CODES = {"nothing_new": 3, "challenger_kept": 4}


def alias(
    client: "Client",
    version: Reference,
    alias: Annotated[str, Argument(help="Such as production.")],
    challenger: Annotated[
        str | None, Option(help="A version to compare with it. If left out, any challenge ends.")
    ] = None,
    share: Annotated[float, Option(help="The share of the rows that the challenger answers.")] = 0,
    expected_version: Expected = None,
    reason: Reason = None,
) -> Any:
    """Point an alias at a version, with or without a challenger. No request fails meanwhile.

    Example: foldstack alias churn:3 production --challenger 4 --share 0.1
    """
    contest: dict[str, Any] = {"challenger": challenger, "share": share}
    found = client.alias(
        version, alias, expected_version=expected_version, reason=reason, **contest
    )
    display.say(f"{found.name}@{alias} now answers with {found.id}.")
    if found.challenger:
        how = "in shadow mode: it scores the logged rows, but answers none"
        how = f"and answers {100 * share:g}% of the rows" if share else how
        display.say(f"{found.name}:{found.challenger.version} challenges it, {how}.")
    return found


def aliases(
    client: "Client", name: Annotated[str, Argument(help="A model's name, or NAME@ALIAS.")]
) -> Any:
    """List a model's aliases and their challengers.

    Example: foldstack aliases churn
    """
    found = client.aliases(name)
    rows = [
        (a.alias, a.model_id, a.challenger_id, a.challenger and f"{100 * a.challenger.share:g}%")
        for a in found
    ]
    display.show_table(("Alias", "Version", "Challenger", "Its share"), rows)
    return list(map(display.as_json, found))


def challenge(client: "Client", alias: Alias) -> Any:
    """Compare an alias's challenger with its current version, on the labelled rows.

    The test stays valid however often you run it.

    Example: foldstack challenge churn@production
    """
    found = client.challenge(alias)
    display.say(f"Both versions have scored {display.row_count(found.row_count)}. {found.summary}")
    headings = ChainMap(*(task["metrics"] for task in client.connection.tasks.values()))
    headlines = {name for task in client.connection.tasks.values() for name in task["headlines"]}
    if rows := [
        (headings[name], *display.told_apart([score.value, found.challenger_scores[name].value]))
        for name, score in found.champion_scores.items()
        if name in headlines and name in found.challenger_scores
    ]:
        display.show_table(("Score", found.champion, found.challenger), rows)
    return found


def promote(
    client: "Client",
    alias: Alias,
    expected_version: Expected = None,
    expected_challenger: Annotated[
        int | None, Option(help="Change nothing unless the challenger is this version.")
    ] = None,
    reason: Reason = None,
) -> Any:
    """Point an alias at its challenger. A rollback undoes that.

    Example: foldstack promote churn@production --expected-challenger 4
    """
    found = client.promote(
        alias,
        expected_version=expected_version,
        expected_challenger=expected_challenger,
        reason=reason,
    )
    display.say(f"{alias} now answers with {found.id}.")
    return found


def rollback(
    client: "Client", alias: Alias, expected_version: Expected = None, reason: Reason = None
) -> Any:
    """Move an alias back to where it was before.

    Example: foldstack rollback churn@production --reason 'Too many false positives'
    """
    found = client.rollback(alias, expected_version=expected_version, reason=reason)
    display.say(f"{alias} now answers with {found.id}.")
    return found


def retrain(client: "Client", alias: Alias) -> Any:
    """Retrain an alias's version with the new labelled rows, and make the result its challenger.

    The exit status is 0 if it did, 3 if no label is new, and 4 if the present challenger is kept.

    Example: foldstack retrain churn@production
    """
    from foldstack.client.releasing import retrained

    with display.progress() as show:
        found = retrained(client.connection, alias, show)
    if found.job:
        display.warn(each.message for each in found.job.warnings[1:])
    display.say(found.summary)
    return WithExitCode(found, _EXIT_CODES.get(found.outcome, 0))

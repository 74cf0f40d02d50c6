"""How an alias's challenger does against its champion, on the logged rows that both have scored."""

from itertools import compress

from foldstack.errors import NotFound
from foldstack.evaluation.monitoring.challenge import compare
from foldstack.schemas.aliases import Alias, Challenge
from foldstack.server.operations.monitoring import are_selective
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.serving.shadow import Shadow
from foldstack.server.store import Store
from foldstack.server.store.prediction_log import as_matrix

SELECTIVE = (
    "some outcomes seem to have been reported sooner than others. They will count once the other "
    "labels of that period have arrived."
)


def challenge(store: Store, models: ModelCache, shadow: Shadow, alias: Alias) -> Challenge:
    """Compare the two. Whoever first sees that the challenger has won also raises that event."""
    if not (alias.challenger and alias.challenger_id):
        raise NotFound(
            f"{alias.reference} has no challenger. Make another version its challenger, or "
            "retrain to get one."
        )
    shadow.catch_up(alias.name)
    champion, challenger = (models.get(i).predictor for i in (alias.model_id, alias.challenger_id))
    rows = store.challenged_rows.labelled(alias, store.settings.max_evaluate_rows)
    selective = are_selective(store, champion, [row.at for row in rows])
    rows = list(compress(rows, ~selective))
    outputs = (
        as_matrix([row.outputs for row in rows], champion.outputs),
        as_matrix([row.challenger_outputs for row in rows], challenger.outputs),
    )
    labels, ids = [row.label for row in rows], [row.id for row in rows]
    found = compare(champion, challenger, outputs, labels, ids)
    row_count, failed_count = store.challenged_rows.counts(alias)
    notes = f" {challenger.id} could not score {failed_count:,} rows." * (failed_count > 0)
    if selective.any():
        notes += f" {selective.sum():,} labels are not used, because {SELECTIVE}"
    result = Challenge(
        **vars(found) | {"summary": found.summary + notes},
        champion=champion.id,
        challenger=challenger.id,
        share=alias.challenger.share,
        row_count=row_count,
        failed_count=failed_count,
        champion_scores=found.scores[0],
        challenger_scores=found.scores[1],
    )
    if result.winner == challenger.id:
        told = result.model_dump(include={"champion", "challenger", "labelled_count", "summary"})
        store.aliases.announce_win(alias, {"name": alias.name, "alias": alias.alias, **told})
    return result

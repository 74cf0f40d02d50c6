"""Explaining JSON rows."""

from concurrent.futures import Executor

from foldstack.model.explanations import Explainer
from foldstack.schemas.explanations import ExplainRequest, Explanation, Explanations
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.samples import ensure_sample
from foldstack.server.store import Store


def explain(
    store: Store, loaded: LoadedModel, request: ExplainRequest, threads: Executor
) -> Explanations:
    predictor = loaded.predictor
    rows, warnings = predictor.encoder.encode(request.rows, strict=False)
    ensure_sample(store, loaded)
    explained = Explainer(predictor, threads).explain(rows, request.label)
    explanations = []
    for at, line in enumerate(explained.contributions.tolist()):
        named = zip(predictor.encoder.names, line, strict=True)
        explanations.append(
            Explanation(
                label=explained.labels[at],
                base=explained.bases[at],
                value=explained.values[at],
                contributions=dict(sorted(named, key=lambda each: -abs(each[1]))),
            )
        )
    return Explanations(model_id=predictor.model.id, explanations=explanations, warnings=warnings)

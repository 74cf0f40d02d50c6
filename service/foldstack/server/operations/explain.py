"""Explaining JSON rows."""

from concurrent.futures import Executor

from foldstack.model.explanations import Explainer
from foldstack.model.predictor import Predictor
from foldstack.schemas.explanations import ExplainRequest, Explanation, Explanations


def explain(predictor: Predictor, request: ExplainRequest, threads: Executor) -> Explanations:

    rows, warnings = predictor.encoder.encode(request.rows, strict=False)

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
    return Explanations(model_id=predictor.spec.id, explanations=explanations, warnings=warnings)

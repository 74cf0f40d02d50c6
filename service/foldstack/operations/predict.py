"""Predicting for JSON rows. Replies are plain dictionaries, which cost far less than models."""

from concurrent.futures import Executor

from foldstack.contracts.base import Document, Notice
from foldstack.contracts.predictions import PredictRequest
from foldstack.operations.serving import LoadedModel
from foldstack.runtime.stack import Scores


def predict(loaded: LoadedModel, request: PredictRequest, threads: Executor) -> Document:
    matrix, warnings = loaded.encoder.encode(request.rows, request.strict)
    return predictions(
        loaded, loaded.stack.score(matrix, threads), warnings, request.include_members
    )


def predictions(
    loaded: LoadedModel, scores: Scores, warnings: list[Notice], include_members: bool
) -> Document:
    """The fields of `Predictions`."""
    classes, stack = loaded.model.classes, loaded.stack
    choices = stack.decide(scores.probabilities).tolist()
    answers: list[Document] = [
        {"label": classes[choice], "probabilities": dict(zip(classes, line, strict=True))}
        for choice, line in zip(choices, scores.probabilities.tolist(), strict=True)
    ]
    if include_members:
        for name, output in zip(stack.member_names, scores.members, strict=True):
            for answer, line in zip(answers, output.tolist(), strict=True):
                answer.setdefault("members", {})[name] = dict(zip(classes, line, strict=True))
    return {
        "model_id": loaded.model.id,
        "classes": classes,
        "predictions": answers,
        "warnings": warnings,
    }

"""The names and types of what a model takes and gives."""

from foldstack.model.predictor import Predictor
from foldstack.schemas.signatures import Classes, Signature
from foldstack.tasks.formatting import as_columns
from foldstack.tasks.target import Target


def signature_of(predictor: Predictor) -> Signature:
    target = predictor.target
    return Signature(
        model_id=predictor.id,
        columns=predictor.encoder.names,
        outputs=list(as_columns(target, target.fields(predictor.no_outputs))),
        **dict(_classes(target)),
        targets={part.name: _classes(part.target) for part in target.parts},
        reads_periods_as_text=predictor.spec.reads_periods_as_text,
    )


def _classes(target: Target) -> Classes:
    return Classes(classes=target.answer_names, labels=target.original_labels)

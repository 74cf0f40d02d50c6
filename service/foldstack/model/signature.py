"""The names and types of what a model takes and gives."""

from foldstack.model.predictor import Predictor
from foldstack.schemas.signatures import Signature
from foldstack.tasks.formatting import as_columns


def signature_of(predictor: Predictor) -> Signature:
    target = predictor.target
    return Signature(
        model_id=predictor.id,
        columns=predictor.encoder.names,
        outputs=list(as_columns(target, target.fields(predictor.no_outputs))),
        classes=target.class_names,
        labels=target.original_labels,
        reads_periods_as_text=predictor.spec.reads_periods_as_text,
    )

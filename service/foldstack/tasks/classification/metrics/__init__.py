"""The classification metrics, as scikit-learn defines them, on all resamples at once."""

from foldstack.tasks.classification.metrics import labels, probabilities, ranking
from foldstack.tasks.metrics import MetricTable

METRICS = MetricTable(
    [*labels.METRICS, *probabilities.METRICS, *ranking.METRICS],
    headlines=("log_loss", "accuracy", "roc_auc"),
    estimated=("accuracy", "log_loss", "roc_auc", "precision", "recall", "f1"),
    checked=("accuracy", "log_loss"),
)

"""Traffic at any time, in a store that is only lists, for `monitoring` to report on."""

from collections import namedtuple
from types import SimpleNamespace

from foldstack.data.columns.table_encoding import encode_table
from foldstack.model import histograms
from foldstack.schemas.monitoring import Window
from foldstack.server.operations.monitoring import monitoring
from foldstack.settings import Settings
from tests.support.samples import as_csv, member, read, train

HOUR, DAY, MONTH = 3600, 86_400, 31 * 86_400
START = 1_600_000_000 // DAY * DAY
Logged = namedtuple("Logged", "at outputs label id")


def fitted(frame, algorithm="logistic_regression", **options):
    return train(frame, recipe={"members": [member(algorithm)]}, **options)._trained.predictor


def scored(predictor, frame):
    """Return the rows' bins and outputs."""
    with read(as_csv(frame)) as opened:
        _, rows, _ = encode_table(predictor.encoder, opened)
    outputs = predictor.score(rows).outputs
    values = predictor.monitored.of(rows.matrix, outputs)
    return histograms.bins_of(values, predictor.sample.cuts, predictor.monitored.kinds), outputs


class Served:
    """It is its own store, with the traffic and the prediction log."""

    def __init__(self, predictor):
        self.predictor, self.settings = predictor, Settings()
        self.traffic = self.prediction_log = self
        self._counts, self._log = {}, []

    def predict(self, frame, at=0):
        """Count the rows, and return their outputs."""
        bins, outputs = scored(self.predictor, frame)
        self.count(bins, at)
        return outputs

    def count(self, bins, at=0):
        start = (START + at) // HOUR * HOUR
        self._counts[start] = self._counts.get(start, 0) + histograms.counted(bins).ravel()

    def label(self, outputs, labels, at=0):
        rows = zip(outputs, labels.items(), strict=True)
        self._log += [Logged(START + at, own.tobytes(), str(y), str(i)) for own, (i, y) in rows]

    def report(self, **window):
        return monitoring(self, SimpleNamespace(save=lambda: None), self, Window(**window))

    def periods(self, _, since, until):
        return sorted(each for each in self._counts.items() if since <= each[0] < until)

    def latest(self, _, most):
        return sorted(self._counts.items(), reverse=True)[:most]

    def labelled_outputs(self, _name, _version, since, until, most):
        rows = (row for row in self._log if since <= row.at < until)
        return sorted(rows, key=lambda row: -row.at)[:most]

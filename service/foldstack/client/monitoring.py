"""The client's methods for a model's traffic and its labels."""

from collections.abc import Iterable
from typing import Any

from foldstack.client.calling import Calling, Reference, Time, parsed, reference_to, warned
from foldstack.client.wire import given, path_to
from foldstack.errors import InvalidInput
from foldstack.interface.arguments import read_options
from foldstack.schemas.datasets import Dataset
from foldstack.schemas.monitoring import Erased, LabelCounts, Monitoring
from foldstack.sources.opening import Data


class Watching(Calling):
    def labels(
        self,
        name: str,
        table: Data,
        id_column: str | None = None,
        label_column: str | None = None,
        *,
        at: Time = None,
        at_column: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> LabelCounts:
        """Send the true outcomes of rows that were predicted with IDs.

        Args:
            name: The model's name.
            table: The IDs and their outcomes.
            id_column: By default the only other column, or "id".
            label_column: By default the model's target, or "label".
            at: Which prediction of each ID is meant: its time, or its date.
            at_column: In place of `at`, the column that says so for each row.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                The reading options, as in `foldstack.train`.

        Example:
            >>> client.labels("leavers", june, "customer_id").matched == len(june)
            True
        """
        reading, path = read_options(locals()), path_to("models", name, "labels")
        fields = given(id_column=id_column, label_column=label_column, at=at, at_column=at_column)
        return warned(LabelCounts, self.connection.send_file(path, table, reading, **fields))

    def monitor(self, model: Reference, since: Time = None, until: Time = None) -> Monitoring:
        """Report a version's drift and performance.

        Args:
            model: The version.
            since, until: By default the latest rows and labels. A time with no zone is UTC.

        Example:
            >>> client.monitor("leavers").labelled_count == len(june)
            True
        """
        path = path_to("models", reference_to(model), "monitoring")
        return parsed(Monitoring, self.connection.get(path, since=since, until=until))

    def collect(self, name: str, since: Time = None, until: Time = None) -> Dataset:
        """Store the logged rows that have a label as a data set, to train or evaluate on.

        Args:
            name: The model's name.
            since, until: The period, by default all that is logged.

        Example:
            >>> client.collect("leavers").row_count == len(june)
            True
        """
        path, period = path_to("models", name, "datasets"), given(since=since, until=until)
        return parsed(Dataset, self.connection.call("POST", path, params=period))

    def erase(
        self, name: str, ids: Iterable[object] | None = None, *, all_rows: bool = False
    ) -> Erased:
        """Delete rows and their labels from the prediction log, and from data sets made of it.

        Args:
            name: The model's name.
            ids: The rows' IDs, as a list or a Series.
            all_rows: Delete every row of the model, in place of `ids`.

        Example:
            >>> client.erase("leavers", june.customer_id[:2]).erased
            2
        """
        fields = given(ids=None if ids is None else _ids(ids), all_rows=all_rows)
        path = path_to("models", name, "erase")
        return parsed(Erased, self.connection.call("POST", path, json=fields))


def _ids(ids: Any) -> list[Any]:
    if getattr(ids, "ndim", 1) > 1 or hasattr(ids, "columns"):
        raise InvalidInput("`ids` is a list or one column, and not a table.")
    is_lone = isinstance(ids, str) or not isinstance(ids, Iterable)
    return [None if each is None else str(each) for each in ([ids] if is_lone else ids)]

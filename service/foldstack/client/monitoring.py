"""The client's methods for a model's traffic and its labels."""

import re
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
        name: Reference,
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
            name: The model's name. Labels count for all its versions, even if this names one.
            table: A table of the IDs and their outcomes.
            id_column: The column of IDs. It may be left out if the table has only the IDs and the
                outcomes, or if the column is called "id".
            label_column: The column of outcomes. The default is the model's target, or "label".
                Several targets each have a column of their own name, and may be sent apart.
            at: The time or date of the predictions that the outcomes belong to. It is needed when
                an ID has been predicted more than once.
            at_column: A column that has this time for each row, in place of `at`.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Returns:
            The number of labels that `matched` a prediction, that `replaced` an earlier label, and
            that are `unknown` because their prediction is not in the log. `model_ids` names the
            versions whose predictions were matched.

        Examples:
            >>> client.labels("leavers", june, "customer_id").matched == len(june)
            True
        """
        reading = read_options(locals())
        path = path_to("models", re.split("[:@]", reference_to(name))[0], "labels")
        fields = given(id_column=id_column, label_column=label_column, at=at, at_column=at_column)
        return warned(LabelCounts, self.connection.send_file(path, table, reading, **fields))

    def monitor(self, model: Reference, since: Time = None, until: Time = None) -> Monitoring:
        """Report whether a version's rows have drifted, and how well it predicts them.

        Args:
            model: The version, such as "churn@production".
            since, until: The start and end of the period. The default covers the latest rows and
                labels. A time without a time zone is UTC.

        Returns:
            The `status`, a `summary` in words, the drift of the `columns`, the scores that are
            `estimated` without labels and `realised` with them, and the same for each of `periods`.
            With several targets, `targets` has such a report for each.

        Examples:
            >>> client.monitor("leavers").labelled_count == len(june)
            True
        """
        path = path_to("models", reference_to(model), "monitoring")
        return parsed(Monitoring, self.connection.get(path, since=since, until=until))

    def collect(self, name: str, since: Time = None, until: Time = None) -> Dataset:
        """Store the logged rows that have a label as a data set, to train or evaluate on.

        Args:
            name: The model's name, without a version.
            since, until: The start and end of the period. The default covers the whole log.

        Returns:
            The data set. Pass its `id` to `train` or `evaluate`.

        Examples:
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
            name: The model's name, without a version.
            ids: The rows' IDs, as a list or a Series.
            all_rows: Whether to delete every logged row of the model, in place of `ids`.

        Returns:
            The number of rows that were `erased`, the data sets that were changed or deleted, and
            the versions that were trained on the rows.

        Examples:
            >>> client.erase("leavers", june.customer_id[:2]).erased
            2
        """
        fields = given(ids=None if ids is None else _ids(ids), all_rows=all_rows)
        path = path_to("models", name, "erase")
        return parsed(Erased, self.connection.call("POST", path, json=fields))


def _ids(ids: Any) -> list[Any]:
    if getattr(ids, "ndim", 1) > 1 or hasattr(ids, "columns"):
        raise InvalidInput("The IDs were given as a table. Set `ids` to a list or to one column.")
    is_lone = isinstance(ids, str) or not isinstance(ids, Iterable)
    return [None if each is None else str(each) for each in ([ids] if is_lone else ids)]

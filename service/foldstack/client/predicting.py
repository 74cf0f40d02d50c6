"""The client's predictions. The commands load this too, so pandas is imported only on use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from foldstack.client.calling import Calling, Reference, Time, parsed, reference_to
from foldstack.client.wire import given
from foldstack.data.parsing.values import cell_text
from foldstack.errors import InvalidInput
from foldstack.interface.arguments import (
    Related,
    column_names,
    read_options,
    related_data,
    require_a_name,
    several,
    stored_tables,
)
from foldstack.interface.report import Report
from foldstack.sources.opening import Data

if TYPE_CHECKING:
    import pandas as pd


class Predicting(Calling):
    def predict(
        self,
        model: Reference,
        data: Data,
        *,
        related: Related = None,
        keep: Sequence[str] = (),
        strict: bool = False,
        coverage: float | None = None,
        reasons: int = 0,
        id_column: str | None = None,
        at: Time = None,
        at_column: str | None = None,
        monitored: bool = True,
        include_model_id: bool = False,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> "pd.DataFrame":
        """Predict the target for each row, and return the same frame as `Model.predict`.

        Args:
            model: The version to use, such as "churn@production".
            data, keep, strict, coverage, reasons: The rows and the options, as in `Model.predict`.
            related: The related tables, as in `Model.predict`. A stored one is given as in `train`.
            id_column: A column of IDs. With it the service keeps the rows in its prediction log,
                so that you can send their outcomes later with `labels`.
            at: The time under which the rows are counted and logged. The default is now.
            at_column: A column that has this time for each row, in place of `at`.
            monitored: Whether monitoring counts the rows. Set it to False for test rows.
            include_model_id: Whether to add a column with the version that predicted each row.
                That varies when an alias's challenger answers a share of the rows.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Examples:
            >>> client.predict("leavers", june, id_column="customer_id").columns.tolist()
            ['label', 'probability_no', 'probability_yes', 'warnings']
        """
        reading = read_options(locals())
        from foldstack.client import frames
        from foldstack.interface.answers import with_warnings

        fields = given(
            keep=column_names(keep), strict=strict, coverage=coverage, id_column=id_column
        )
        fields |= given(at=at, at_column=at_column, include_model_id=include_model_id)
        fields |= {"monitored": monitored, "reasons": reasons, "related": related}
        return with_warnings(
            *frames.predict(self.connection, reference_to(model), data, reading, fields)
        )

    def explain(
        self,
        model: Reference,
        data: Data,
        *,
        related: Related = None,
        target: str | None = None,
        label: object = None,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> "pd.DataFrame":
        """Compute each column's contribution, and return the same frame as `Model.explain`.

        Args:
            model: The version to explain.
            data, related, target, label: The rows and what to explain, as in `Model.explain`.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Examples:
            >>> list(client.explain("leavers", june[:2]).attrs["base"])
            ['yes']
        """
        reading = read_options(locals())
        from foldstack.client import frames
        from foldstack.interface.answers import with_warnings

        asked = None if label is None else cell_text(label)
        return with_warnings(
            *frames.explain(
                self.connection, reference_to(model), data, reading, target, asked, related
            )
        )

    def evaluate(
        self,
        model: Reference | Sequence[Reference],
        data: Data = None,
        *,
        related: Related = None,
        by: Sequence[str] = (),
        protected: Sequence[str] = (),
        metric: str | None = None,
        dataset_id: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> Report:
        """Evaluate one or more versions on labelled rows, and return the report, which is stored.

        Args:
            model: A version, or a list of versions to compare.
            data, by, protected: The rows and the columns to compare by, as in `Model.evaluate`.
            related: The related tables, as in `predict`. With `dataset_id` they must be stored too.
            metric: The metric that the summary goes by. The default is the one that the versions
                were trained for. If they differ, it is log loss, or RMSE for regression.
            dataset_id: The ID of a data set on the service, in place of `data`.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Examples:
            >>> client.evaluate("leavers", june).entries[0].metrics["accuracy"] > 0.6
            True
        """
        reading, service = read_options(locals()), self.connection
        if (data is None) == (dataset_id is None):
            raise InvalidInput("An evaluation needs one table. Set either `data` or `dataset_id`.")
        references = list(map(reference_to, several(model)))
        require_a_name(metric)
        fields = given(models=references, by=column_names(by), metric=metric, dataset_id=dataset_id)
        fields["protected"] = column_names(protected)
        if data is None:
            fields["related"] = stored_tables(related) + [
                {"name": n} for n in related_data(related)
            ]
            return parsed(Report, service.call("POST", "/evaluate", json=fields))
        if references and hasattr(data, "dtypes"):  # Only a frame can hold periods.
            from foldstack.client import frames

            data = frames.as_read_by(frames.signature_of(service, references[0]), data)
        return parsed(
            Report, service.send_file("/evaluate", data, reading, related=related, **fields)
        )

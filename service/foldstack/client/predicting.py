"""The client's answers. The commands load this too, so pandas is imported only on use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from foldstack.client.calling import Calling, Reference, Time, parsed, reference_to
from foldstack.client.wire import given
from foldstack.data.parsing.values import cell_text
from foldstack.errors import InvalidInput
from foldstack.interface.arguments import column_names, read_options, several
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
        keep: Sequence[str] = (),
        strict: bool = False,
        coverage: float | None = None,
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
        """Predict the target for each row, and give the frame that `Model.predict` gives.

        Args:
            model: The version that is to answer.
            data, keep, strict, coverage: As in `Model.predict`.
            id_column: Log the rows under the IDs in this column, so that their labels can follow.
            at: When the rows were, or were to be, scored. It is now by default.
            at_column: In place of `at`, the column that has each row's own time.
            monitored: False for rows that are only tried out, and are no traffic.
            include_model_id: Add a column with the version that answered, for an alias whose
                challenger has a share.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                The reading options, as in `foldstack.train`.

        Example:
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
        fields["monitored"] = monitored
        return with_warnings(
            *frames.predict(self.connection, reference_to(model), data, reading, fields)
        )

    def explain(
        self,
        model: Reference,
        data: Data,
        *,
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
        """Compute each column's contribution, and give the frame that `Model.explain` gives.

        Args:
            model: The version to explain.
            data, label: As in `Model.explain`.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                The reading options, as in `foldstack.train`.

        Example:
            >>> list(client.explain("leavers", june[:2]).attrs["base"])
            ['yes']
        """
        reading = read_options(locals())
        from foldstack.client import frames
        from foldstack.interface.answers import with_warnings

        asked = None if label is None else cell_text(label)
        return with_warnings(
            *frames.explain(self.connection, reference_to(model), data, reading, asked)
        )

    def evaluate(
        self,
        model: Reference | Sequence[Reference],
        data: Data = None,
        *,
        by: Sequence[str] = (),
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
        """Score versions on labelled rows. The service keeps the report.

        Args:
            model: A version, or a list of those to compare.
            data, by: As in `Model.evaluate`.
            dataset_id: A stored table, in place of `data`.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                The reading options, as in `foldstack.train`.

        Example:
            >>> client.evaluate("leavers", june).entries[0].metrics["accuracy"] > 0.6
            True
        """
        reading, service = read_options(locals()), self.connection
        if (data is None) == (dataset_id is None):
            raise InvalidInput("Give either a table or `dataset_id`.")
        references = list(map(reference_to, several(model)))
        fields = given(models=references, by=column_names(by), dataset_id=dataset_id)
        if data is None:
            return parsed(Report, service.call("POST", "/evaluate", json=fields))
        if references and hasattr(data, "dtypes"):  # Only a frame can hold periods.
            from foldstack.client import frames

            data = frames.as_read_by(frames.signature_of(service, references[0]), data)
        return parsed(Report, service.send_file("/evaluate", data, reading, **fields))

"""The client's `train`."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldstack.client import jobs
from foldstack.client.calling import Calling, Reference, parsed, reference_to
from foldstack.client.wire import given
from foldstack.errors import InvalidInput
from foldstack.interface.arguments import (
    NO_TABLE,
    Related,
    read_options,
    related_data,
    several,
    train_request,
)
from foldstack.interface.progress import ProgressLine
from foldstack.schemas import models
from foldstack.sources.opening import Data


class Training(Calling):
    def train(
        self,
        data: Data = None,
        target: str | Sequence[str] | None = None,
        *,
        related: Related = None,
        task: str | None = None,
        preset: str | None = None,
        time_limit: float | None = None,
        metric: str | None = None,
        ignore: Sequence[str] | None = None,
        column_kinds: Mapping[str, str] | None = None,
        positive_class: object = None,
        group_column: str | None = None,
        time_column: str | None = None,
        validation: str | None = None,
        weight_column: str | None = None,
        monotone: Mapping[str, str] | None = None,
        protected: Sequence[str] | None = None,
        horizon: int | None = None,
        series_columns: Sequence[str] | None = None,
        known_ahead: Sequence[str] | None = None,
        frequency: str | None = None,
        gaps: str | None = None,
        decision: Any = None,
        recipe: Any = None,
        seed: int | None = None,
        name: str | None = None,
        description: str | None = None,
        from_model: Reference | None = None,
        refit: bool | None = None,
        dataset_ids: Sequence[str] | None = None,
        progress: bool = True,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> models.Model:
        """Train a new version on the service, and wait for it. Ctrl-C cancels the job.

        Args:
            data, target, task: The table and what to predict, as in `foldstack.train`.
            related: The related tables, as in `foldstack.train`. One that is stored on the service
                has a `dataset_id` in place of its `data`.
            preset, time_limit, metric, recipe, seed: What to train, as in `foldstack.train`.
            ignore, column_kinds, weight_column: How to use the columns, as in `foldstack.train`.
            group_column, time_column, validation: How to split the rows, as in `foldstack.train`.
            horizon, series_columns, known_ahead, frequency, gaps: What to forecast, as in
                `foldstack.train`.
            monotone, protected: What the model must keep to, as in `foldstack.train`.
            decision, positive_class: When to predict which of two classes, as in `foldstack.train`.
            name: The name of the model that gets the new version. The default is the name of
                `from_model`, or else "model".
            description: Any text that you want to keep with the version.
            from_model: A version on the service to start from. Any `data` is added to its own.
            refit: With `from_model`, whether to fit its base models again.
            dataset_ids: The IDs of data sets on the service to train on, such as from `collect`.
            progress: Whether to show progress and warnings on standard error.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the table, as in `foldstack.train`.

        Returns:
            The new version, with the same fields as `Model.info`.

        Examples:
            >>> client.train(churn, "churned", name="leavers", preset="fast", time_limit=3).id
            'leavers:1'
        """
        arguments, tables = dict(locals()), several(data)
        if not (tables or dataset_ids or from_model):
            raise InvalidInput(NO_TABLE)
        fields = train_request(arguments).model_dump(mode="json", exclude_unset=True)
        fields |= given(from_model=from_model and reference_to(from_model))
        with ProgressLine(progress) as line:
            line.show(0, "sending the data")
            job = jobs.start_training(
                self.connection, fields, tables, read_options(arguments), related_data(related)
            )
            model, report = jobs.outcome(self.connection, job, line.show)
            version = parsed(models.Model, model)
            line.finish(version.warnings, report["summary"])
        return version

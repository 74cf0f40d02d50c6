"""Every warning's code, with the properties that say where such a warning is shown and kept."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The command line reads this table, and pydantic would slow its start.
    from foldstack.schemas.base import Notice

PLAIN = 0
EXPORTED = 1
"""It quotes no cell of the training table, so a model file may hold it."""
OF_KIND = 2
"""It follows from a column's kind, so whoever uses a stored data set finds it anew."""
RESTATED = 4
"""A restack finds it anew, and does not inherit it."""
QUIET = 8
"""Only the full report shows it."""
GUESS = 16
"""The reader guessed a notation, which may differ from the one in training."""
SERIOUS = 32
"""The scores may be false, or the model is not what was asked for."""
DOUBTFUL = 64
"""Rows or columns were lost, or may have been misread."""

CODES = {
    "absent_column": PLAIN,
    "absent_key": PLAIN,
    "ambiguous_date": GUESS | DOUBTFUL,
    "ambiguous_number": GUESS | DOUBTFUL,
    "amount_as_classes": EXPORTED | DOUBTFUL,
    "class_too_small": EXPORTED | RESTATED,
    "coverage_too_high": EXPORTED | RESTATED,
    "cut_short": EXPORTED,
    "decision_not_met": EXPORTED | RESTATED | SERIOUS,
    "decision_varies": EXPORTED | RESTATED,
    "degenerate_metric": EXPORTED | RESTATED,
    "empty_column": PLAIN,
    "ended_series": PLAIN,
    "entered": PLAIN,
    "error_cells": PLAIN,
    "extreme_target": SERIOUS,
    "extreme_threshold": EXPORTED | RESTATED | SERIOUS,
    "guessed_encoding": PLAIN,
    "guessed_key": EXPORTED,
    "ignored_column": EXPORTED | OF_KIND,
    "integer_codes": PLAIN,
    "late_series": EXPORTED,
    "later_dates": EXPORTED | DOUBTFUL,
    "leading_zeros": PLAIN,
    "log_full": PLAIN,
    "long_text": OF_KIND,
    "lookalike_values": OF_KIND,
    "marker_as_class": EXPORTED | DOUBTFUL,
    "member_dropped": EXPORTED,
    "members_chosen_on_these_rows": PLAIN,
    "missing_times": EXPORTED,
    "mixed_currencies": DOUBTFUL,
    "mixed_zones": EXPORTED | DOUBTFUL,
    "more_warnings": PLAIN,
    "new_classes": DOUBTFUL,
    "new_columns": PLAIN,
    "new_group": PLAIN,
    "new_rows": EXPORTED | RESTATED,
    "new_series": PLAIN,
    "no_groups": PLAIN,
    "no_lightgbm": EXPORTED,  # Only stored models have it.
    "no_weights": PLAIN,
    "not_a_datetime": OF_KIND,
    "not_a_duration": OF_KIND,
    "not_a_number": OF_KIND,
    "not_a_percentage": PLAIN,
    "not_a_time_of_day": OF_KIND,
    "not_a_vector": OF_KIND,
    "not_entered": DOUBTFUL,
    "not_known_ahead": EXPORTED | SERIOUS,
    "not_logged": PLAIN,
    "numbers_as_categories": OF_KIND | DOUBTFUL,
    "numbers_with_unit": OF_KIND,
    "off_the_grid": EXPORTED | DOUBTFUL,
    "other_date_order": PLAIN,
    "other_sheets": PLAIN,
    "other_sign": PLAIN,
    "other_target": PLAIN,
    "outside_range": PLAIN,
    "partly_labelled": EXPORTED,
    "percentages": PLAIN,
    "placeholder_target": DOUBTFUL,
    "possible_leak": EXPORTED | SERIOUS,
    "rare_class": EXPORTED,
    "rare_tags": DOUBTFUL,
    "read_as_in_training": PLAIN,
    "repeated_hour": EXPORTED,
    "repeated_ids": PLAIN,
    "repeated_name": PLAIN,
    "repeated_rows": EXPORTED | RESTATED,
    "repeats_ignored": PLAIN,
    "rows_left_out": RESTATED | DOUBTFUL,
    "short_clock": PLAIN,
    "short_series": PLAIN,
    "skipped_lines": DOUBTFUL,
    "stale_table": EXPORTED | SERIOUS,
    "tags_or_classes": EXPORTED | DOUBTFUL,
    "training_rows": SERIOUS,
    "two_digit_years": OF_KIND,
    "unchecked_rows": SERIOUS,
    "undefined_metric": EXPORTED | QUIET,
    "uneven_weights": SERIOUS,
    "unknown_ids": PLAIN,
    "unlabelled_rows": EXPORTED | DOUBTFUL,
    "unmatched_keys": SERIOUS,
    "unplanned": PLAIN,
    "unreadable_target": DOUBTFUL,
    "unseen_category": PLAIN,
    "unseen_item": PLAIN,
    "unseen_label": DOUBTFUL,
    "unseen_table": EXPORTED | SERIOUS,
    "unseen_words": PLAIN,
    "untimed_rows": EXPORTED | DOUBTFUL,
    "untimed_table": EXPORTED | SERIOUS,
    "utc_time": PLAIN,
    "weights_by_resampling": EXPORTED | RESTATED,
    "whole_numbers": EXPORTED,
    "zero_weight": EXPORTED,
}


def has(code: str, flag: int) -> bool:
    return bool(CODES.get(code, PLAIN) & flag)


def having(flag: int, warnings: Iterable["Notice"]) -> list["Notice"]:
    return [warning for warning in warnings if has(warning.code, flag)]


def lacking(flag: int, warnings: Iterable["Notice"]) -> list["Notice"]:
    return [warning for warning in warnings if not has(warning.code, flag)]


def most_serious_first(warnings: Iterable["Notice"]) -> list["Notice"]:
    return sorted(warnings, key=lambda w: (not has(w.code, SERIOUS), not has(w.code, DOUBTFUL)))

"""The names of features, which explanations, drift and reasons show to people."""

from foldstack.data.columns.datetime import Datetime
from foldstack.model.related.specification import Feature, Relations, Source, Window

_STATISTICS = {"std": "standard deviation", "min": "minimum", "max": "maximum"}
_UNITS = (("days", 1), ("hours", 24), ("minutes", 1440))


def name_of(feature: Feature, relations: Relations) -> str:
    has_dates = relations.has_dates
    time, table = "days" if has_dates else "time", feature.table

    def column(source: Source | None) -> str:
        is_a_date = source and has_dates and relations.reading(source).kind == Datetime.name
        return f"days since {source}" if is_a_date else str(source)

    def period(window: Window) -> str:
        if window.rows or not window.span:
            return f"last {window.rows} rows" if window.rows else "all time"
        if not has_dates:
            return f"last {window.span:.12g} time units"
        unit, count = next((u, window.span * n) for u, n in _UNITS if window.span * n > 0.999)
        return f"last {unit[:-1]}" if round(count) == 1 else f"last {count:.0f} {unit}"

    of, other, condition = column(feature.of), feature.other and column(feature.other), ""
    if feature.where:
        where = str(feature.where).removeprefix(f"{table}.")
        condition = (
            f" with the same {where}" if feature.own else f" with {where} = {feature.equals}"
        )
    name = {
        "value": of,
        "count": f"count of {table}",
        "share": f"share of {table}",
        "recency": f"{time} since the latest of {table}",
        "age": f"{time} since the first of {table}",
        "gap": f"mean {time} between {table}",
        "distinct": f"count of distinct {of if feature.of else f'times of {table}'}",
        "missing": f"share of missing {of}",
        "latest": f"latest {of}",
        "largest": f"{of} at the largest {other}",
    }.get(feature.aggregate)
    if name is None:
        name = f"{_STATISTICS.get(feature.aggregate, feature.aggregate)} of {of}"
        name += f" times {other}" if other else ""
    name = f"{feature.own} over {name}" if feature.own and not feature.where else name + condition
    name += f", {period(feature.window)}" if any(feature.window) else ""
    return name + (f" over {period(feature.baseline)}" if feature.baseline else "")

"""Request bodies for /docs. Those that name a model work against `foldstack serve --demo`."""

_COLUMNS = ("sepal_length", "sepal_width", "petal_length", "petal_width", "species")
_IRISES = (
    (5.0, 3.3, 1.5, 0.3, "setosa"),
    (4.7, 3.1, 1.3, 0.2, "setosa"),
    (5.2, 3.6, 1.6, 0.3, "setosa"),
    (6.0, 2.8, 4.3, 1.3, "versicolor"),
    (5.6, 2.6, 4.0, 1.2, "versicolor"),
    (6.3, 3.0, 4.5, 1.4, "versicolor"),
    (6.6, 3.0, 5.6, 2.0, "virginica"),
    (7.0, 3.1, 5.9, 2.2, "virginica"),
    (6.2, 2.8, 5.3, 1.9, "virginica"),
)
_ROWS = [dict(zip(_COLUMNS, line, strict=True)) for line in _IRISES]
_FAST = {"preset": "fast"}

PREDICT = {"model": "demo", "rows": [{k: v for k, v in _ROWS[3].items() if k != "species"}]}
EVALUATE = {"models": ["demo"], "rows": _ROWS}
TRAIN = {"name": "irises", "target": "species", "recipe": _FAST, "rows": _ROWS}
COMPARE = {
    "target": "species",
    "candidates": [{"name": "fast", "recipe": _FAST}],
    "folds": 3,
    "rows": _ROWS,
}

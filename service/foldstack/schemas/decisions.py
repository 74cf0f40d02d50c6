from pydantic import Field, model_validator

from foldstack.schemas.base import Request, Sparse

_COSTS = {"false_positive_cost", "false_negative_cost"}


class DecisionRule(Sparse, Request):
    """When to predict the positive one of two classes. Give one field, or the two costs."""

    omitted = ("threshold", "min_recall", "min_precision", "top_share", *_COSTS)

    threshold: float | None = Field(None, ge=0, le=1)
    """Predict the positive class when its probability is above this."""
    min_recall: float | None = Field(None, gt=0, le=1)
    """Choose the threshold that reaches at least this recall."""
    min_precision: float | None = Field(None, gt=0, le=1)
    """Choose the threshold with the highest recall that keeps at least this precision."""
    top_share: float | None = Field(None, gt=0, le=1)
    """Choose the threshold that flags this share of the rows."""
    false_positive_cost: float | None = Field(None, gt=0, le=1e15)
    """With `false_negative_cost`, choose the threshold at which the mistakes cost least."""
    false_negative_cost: float | None = Field(None, gt=0, le=1e15)

    @property
    def constraints(self) -> dict[str, float]:
        return {name: value for name, value in self if value is not None}

    @property
    def purpose(self) -> str:
        """How the threshold came about, as the end of "The threshold was …"."""
        if self.threshold is not None:
            return "set by hand"
        if self.min_recall or self.min_precision:
            score = "recall" if self.min_recall else "precision"
            return f"chosen for a {score} of at least {self.min_recall or self.min_precision:g}"
        if self.top_share:
            return f"chosen to flag {100 * self.top_share:g}% of the rows"
        return (
            "chosen for the lowest cost, where a false positive costs "
            f"{self.false_positive_cost:g} and a false negative {self.false_negative_cost:g}"
        )

    @model_validator(mode="after")
    def _has_one_constraint(self) -> "DecisionRule":
        given = set(self.constraints)
        if given != _COSTS and (len(given) > 1 or given & _COSTS):
            raise ValueError(
                "A threshold is chosen by exactly one rule. "
                "Give one of `threshold`, `min_recall`, `min_precision` and `top_share`, or both "
                "`false_positive_cost` and `false_negative_cost`."
            )
        return self

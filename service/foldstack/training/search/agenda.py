"""Which member to try next: one of the portfolio, or a variation on one that is doing well."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from foldstack.training.learners.base import LARGER
from foldstack.training.preprocessing import KEEPS_MISSING
from foldstack.training.search.candidates import FIRST, GENERATING_FIRST
from foldstack.training.stacking.fold_fit import MemberSpec

LEADING_MEMBERS = 8
"""This many portfolio members go first, unless a variation is urgent. Then the two alternate."""
_LEAST_GAIN_FROM_FEATURES, _GAIN_BY_CHANCE = 0.015, 1.5
_LEAST_SHARE_OF_A_PARENT = 0.02
_CLEAR_GAIN, _URGENT_GAIN = 0.002, 0.02
_AFTER_A_GAIN, _AFTER_A_LOSS, _MOST_PROMISE = 2.5, 0.4, 5
_PROMISE_OF_THE_NEXT_CHANGE = 0.85


@dataclass(frozen=True)
class Outcome:
    spec: MemberSpec
    loss: float
    """The member's own out-of-fold loss."""
    seconds: float


@dataclass(frozen=True)
class _Variation:
    spec: MemberSpec
    parent: Outcome
    change: str


class Agenda:
    def __init__(self, portfolio: Sequence[MemberSpec], varies: bool, rows: int) -> None:
        self.portfolio, self._varies, self._rows = list(portfolio), varies, rows
        self._twins = [(FIRST, GENERATING_FIRST)]
        self._outcomes: dict[str, Outcome] = {}
        self._shares: dict[str, float] = {}
        self._offered: list[MemberSpec] = []
        self._variations: dict[str, _Variation] = {}
        self._promise: dict[tuple[str, str], float] = {}
        self._urgent: set[tuple[str, str]] = set()
        self._descendants: Counter[str] = Counter()

    def is_a_variation(self, spec: MemberSpec) -> bool:
        return spec.name in self._variations

    def take(self) -> MemberSpec | None:
        variation = max(self._untried(), key=self._priority, default=None)
        from_portfolio = len(self._offered) - len(self._variations)
        is_due = from_portfolio - LEADING_MEMBERS >= len(self._variations) or not self.portfolio
        if variation and (is_due or (variation.parent.spec.name, variation.change) in self._urgent):
            family = variation.parent.spec.name.rstrip("_0123456789")
            self._descendants[family] += 1
            spec = replace(variation.spec, name=f"{family}_{self._descendants[family] + 1}")
            self._variations[spec.name] = variation
        elif self.portfolio:
            spec = self.portfolio.pop(0)
        else:
            return None
        self._offered.append(spec)
        return spec

    def record(self, outcome: Outcome) -> None:
        spec, is_the_first = outcome.spec, not self._outcomes
        self._outcomes[spec.name] = outcome
        if variation := self._variations.get(spec.name):
            gain = 1 - outcome.loss / (variation.parent.loss or 1)
            key = spec.learner.algorithm, variation.change
            factor = _AFTER_A_GAIN if gain > _CLEAR_GAIN else _AFTER_A_LOSS
            self._promise[key] = min(_MOST_PROMISE, self._promise.get(key, 1) * factor)
            if gain > _URGENT_GAIN:
                self._urgent.add((spec.name, variation.change))
        elif is_the_first and self._varies and spec.learner.wants_to_grow(max(spec.rounds or [0])):
            # What so small a model cannot exhaust, its like would not either.
            self.portfolio = [_grown(each, spec) for each in self.portfolio]
        for plain, generating in [pair for pair in self._twins if {*pair} <= self._outcomes.keys()]:
            self._twins.remove((plain, generating))
            if features_pay(
                self._outcomes[plain].loss, self._outcomes[generating].loss, self._rows
            ):
                self._generate_for_the_like_of(self._outcomes[plain].spec)

    def _generate_for_the_like_of(self, like: MemberSpec) -> None:
        """Trees gain from sums that other learners have anyway, so those get their own trial."""
        self.portfolio = [
            replace(each, generate_features=True) if _are_alike(each, like) else each
            for each in self.portfolio
        ]
        others = [each for each in self.portfolio if not (each.generates or _are_alike(each, like))]
        if like.name == FIRST and others:
            twin = replace(others[0], name=f"generating_{others[0].name}", generate_features=True)
            self.portfolio.insert(self.portfolio.index(others[0]) + 1, twin)
            self._twins.append((others[0].name, twin.name))

    def weigh(self, shares: dict[str, float]) -> None:
        self._shares = shares

    def _untried(self) -> Iterator[_Variation]:
        settings = [(each.learner, _features_of(each)) for each in self._offered]
        for name, share in self._shares.items():
            parent = self._outcomes[name]
            if not self._varies or share < _LEAST_SHARE_OF_A_PARENT:
                continue
            for change in parent.spec.learner.changes:
                learner = parent.spec.learner.changed(change)
                is_new = (learner, _features_of(parent.spec)) not in settings
                if is_new and learner != parent.spec.learner:
                    spec = replace(parent.spec, learner=learner, rounds=None, max_rows=None)
                    yield _Variation(spec, parent, change)

    def _priority(self, variation: _Variation) -> tuple[bool, float]:
        parent, change = variation.parent, variation.change
        learner = parent.spec.learner
        promise = self._promise.get((learner.algorithm, change), 1)
        promise *= _PROMISE_OF_THE_NEXT_CHANGE ** list(learner.changes).index(change)
        if change == LARGER and learner.wants_to_grow(max(parent.spec.rounds or [0])):
            promise *= _AFTER_A_GAIN
        is_urgent = (parent.spec.name, change) in self._urgent
        return is_urgent, promise * self._shares[parent.spec.name] / math.sqrt(parent.seconds + 1)


def features_pay(plain: float, generating: float, rows: int) -> bool:
    """Tell whether generated features lowered a loss on so many rows by more than chance would."""
    least = max(_LEAST_GAIN_FROM_FEATURES, _GAIN_BY_CHANCE / math.sqrt(rows))
    return generating < (1 - least) * plain


def _are_alike(one: MemberSpec, other: MemberSpec) -> bool:
    return (one.preprocessing in KEEPS_MISSING) == (other.preprocessing in KEEPS_MISSING)


def _features_of(spec: MemberSpec) -> tuple[str, bool]:
    return spec.preprocessing, spec.generate_features


def _grown(spec: MemberSpec, like: MemberSpec) -> MemberSpec:
    is_alike = spec.learner.algorithm == like.learner.algorithm and spec.name != GENERATING_FIRST
    return replace(spec, learner=spec.learner.changed(LARGER)) if is_alike else spec

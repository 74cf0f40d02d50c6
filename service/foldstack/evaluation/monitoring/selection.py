"""Telling whether the choice of which rows got a label can explain their scores."""

import numpy as np

from foldstack.arrays import Integers, Mask, Vector
from foldstack.evaluation.monitoring.gaps import Gap, gap_between
from foldstack.evaluation.monitoring.histogram_tests import distances, p_values, shares
from foldstack.evaluation.monitoring.matching import fine_cuts, matched
from foldstack.evaluation.monitoring.recent import FEWEST_ROWS
from foldstack.evaluation.monitoring.scores import Check, Labelled, Scorer
from foldstack.model.histograms import BINS, counted
from foldstack.tasks.resampling import effective_count

BEYOND_CHANCE = 1e-3
_SLIGHT_DISTANCE, _WIDE_DISTANCE = 0.02, 0.3
_COUNTED_SHARE = 0.9
_NEARLY_ALL, _SHARE_OF_THE_GAP = 0.98, 0.1


class Selection:
    """Some labelled rows, and the counts of the answers and confidences of their periods."""

    def __init__(self, scorer: Scorer, rows: Labelled, periods: list[Integers]) -> None:
        self._scorer, self._rows = scorer, rows
        self._outcomes = scorer.predictor.target.outcomes(rows.targets)
        self._bins = scorer.bins(rows.outputs)
        self._labelled = counted(self._bins)
        traffic = sum(periods, np.zeros((2, BINS), np.int64))
        # Counts can expire before their rows do.
        self._is_counted = traffic[1].sum() >= _COUNTED_SHARE * len(rows)
        self._traffic = np.maximum(traffic, self._labelled)

    @property
    def is_unlike_the_rest(self) -> bool:
        is_far = distances(self._labelled, self._traffic).max() >= _WIDE_DISTANCE
        return bool(is_far and not self._is_typical)

    @property
    def is_evident(self) -> bool:
        """Whether the rows show that they were picked, where `explains` asks if they could be."""
        is_a_part = self._labelled[1].sum() < self._traffic[1].sum()
        has_one_outcome = not np.ptp(self._outcomes)
        return is_a_part and (has_one_outcome or self._are_mistakes or not self._is_typical)

    @property
    def _is_typical(self) -> bool:
        """Whether the labelled rows have the answers and confidences of the rest."""
        rest = self._traffic - self._labelled
        if not rest.any(axis=1).all():
            return True
        is_slight = distances(self._labelled, self._traffic) < _SLIGHT_DISTANCE
        return bool((is_slight | (p_values(self._labelled, rest) > BEYOND_CHANCE)).all())

    def explains(self, check: Check, gap: Gap) -> bool:
        """Tell whether the gap could be there though the rows lead to the outcomes of training."""
        losses = self._scorer.losses(check, self._rows)
        trained = self._scorer.trained_losses[check]
        return not self.rules_out(losses, trained, gap) and (
            not self._is_typical or self._are_mistakes or self._is_by_outcome(losses, trained)
        )

    def rules_out(self, losses: Vector, trained: Vector, gap: Gap) -> bool:
        """Tell whether no choice of rows could give the gap."""
        labelled, traffic = self._labelled[1], self._traffic[1]
        chosen = (labelled >= share * traffic for share in (0, 0.5, _NEARLY_ALL))
        return self._is_counted and any(
            self._is_beyond_any_choice(bins, losses, trained, gap) for bins in chosen
        )

    def _is_beyond_any_choice(self, bins: Mask, losses: Vector, trained: Vector, gap: Gap) -> bool:
        """Test against Lee's bound, which takes the labelled rows to be the worst, or the best."""
        chosen, traffic = bins[self._bins[1]], self._traffic[1] * bins
        weights = matched([(self._scorer.trained_bins[1], traffic)], self._scorer.prior)
        if chosen.sum() < FEWEST_ROWS or not weights.any():
            return False
        losses, trained = np.sign(gap.excess) * losses[chosen], np.sign(gap.excess) * trained
        order, unlabelled = np.argsort(trained), traffic.sum() - len(losses)
        ranks = np.cumsum(shares(weights[order]))
        edge = trained[order[ranks[:-1].searchsorted(unlabelled / traffic.sum(), "right")]]
        beyond = np.append(np.maximum(losses - edge, 0), np.zeros(unlabelled))
        # The rows without a label are taken to be of other cases.
        cases = np.append(self._rows.cases[chosen] + unlabelled, np.arange(unlabelled))
        found = gap_between(beyond, np.maximum(trained - edge, 0), weights, cases)
        is_large = found.excess * len(beyond) > _SHARE_OF_THE_GAP * abs(gap.excess) * len(losses)
        return is_large and found.chance < BEYOND_CHANCE

    @property
    def _are_mistakes(self) -> bool:
        """Whether labels were sent only to correct the answers."""
        target = self._scorer.predictor.target
        are_wrong = target.monitored(self._rows.outputs)[0] != self._outcomes
        return bool(target.class_names and are_wrong.mean() >= _NEARLY_ALL)

    def _is_by_outcome(self, losses: Vector, trained: Vector) -> bool:
        """Tell whether picking rows by their outcome would give both these losses and answers."""
        predictor, bins = self._scorer.predictor, self._scorer.trained_bins
        targets = predictor.target.outcomes(predictor.required_sample().targets)
        cuts = np.unique(targets)[:-1] if predictor.target.class_names else fine_cuts(targets)
        wanted = np.bincount(cuts.searchsorted(self._outcomes), minlength=len(cuts) + 1)
        like_traffic = matched(list(zip(bins, self._traffic, strict=True)), self._scorer.prior)
        if not (weights := matched([(cuts.searchsorted(targets), wanted)], like_traffic)).any():
            return True
        foreseen = shares(np.array([np.bincount(own, weights, BINS) for own in bins]))
        chances = p_values(foreseen * effective_count(weights), self._labelled)
        gap = gap_between(losses, trained, weights, self._rows.cases)
        return bool(min(gap.chance, *chances) > BEYOND_CHANCE)

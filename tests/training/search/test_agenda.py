"""Which member comes next, given made-up outcomes."""

import json
from dataclasses import replace

import pytest

from foldstack.schemas.recipes import Member
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.training import Classification
from foldstack.training.search.agenda import LEADING_MEMBERS, Agenda, Outcome
from foldstack.training.search.candidates import FIRST, GENERATING_FIRST, candidates
from foldstack.training.search.portfolio import ORDERS
from foldstack.training.stacking.recipes import make_member_spec

TASK = Classification(ClassTarget("y", ["a", "b"]))


def spec(name, algorithm="lightgbm", **params):
    return make_member_spec(Member(name=name, algorithm=algorithm, params=params), TASK)


def work_through(agenda, turns, loss, rounds=50):
    """All the weight goes to the best member so far."""
    tried = []
    while len(tried) < turns and (each := agenda.take()):
        tried.append(each)
        agenda.record(Outcome(replace(each, rounds=[rounds]), loss(each.learner), 1))
        agenda.weigh({min(tried, key=lambda one: loss(one.learner)).name: 1})
    return tried


def test_it_climbs_to_the_size_that_the_table_rewards_and_tries_nothing_twice():
    agenda = Agenda([spec("trees", num_leaves=8)], varies=True, rows=10_000)
    tried = work_through(agenda, 12, lambda learner: 1 + abs(learner.num_leaves - 216) / 216)
    assert [each.learner.num_leaves for each in tried[:4]] == [8, 24, 72, 216]
    assert len({each.name for each in tried}) == len({repr(each.learner) for each in tried}) == 12


def test_variations_take_turns_with_the_portfolio_after_its_leading_members():
    given = [spec(f"given{letter}", num_leaves=5 + at) for at, letter in enumerate("abcdefghijkl")]
    agenda = Agenda(given, varies=True, rows=10_000)
    varied = [agenda.is_a_variation(each) for each in work_through(agenda, 12, lambda learner: 1)]
    assert varied == [False] * LEADING_MEMBERS + [True, False, True, False]


@pytest.mark.parametrize(("rounds", "leaves"), [(50, 10), (999, 30)])
def test_trees_grow_if_the_first_were_still_learning_at_their_end(rounds, leaves):
    given = [spec("first", n_estimators=1000), spec("second", num_leaves=10)]
    _, second = work_through(Agenda(given, varies=True, rows=10_000), 2, lambda learner: 1, rounds)
    assert second.learner.num_leaves == leaves


@pytest.mark.parametrize(
    ("of_trees", "of_network", "rows", "generating"),
    [
        (0.9, 0.9, 10_000, {"trees", "generating_network", "kernel"}),
        (0.9, 1.0, 10_000, {"trees", "generating_network"}),
        (0.9, 0.9, 100, set()),
        (0.999, 0.9, 10**7, set()),
    ],
)
def test_members_get_generated_features_if_their_like_clearly_gained(
    of_trees, of_network, rows, generating
):
    given = [spec(FIRST), spec(GENERATING_FIRST), spec("network", "averaged_network")]
    agenda = Agenda([*given, spec("trees"), spec("kernel", "kernel_logistic")], False, rows)
    losses, tried = {GENERATING_FIRST: of_trees, "generating_network": of_network}, []
    while each := agenda.take():
        tried.append(each)
        agenda.record(Outcome(each, losses.get(each.name, 1), 1))
    assert {each.name for each in tried if each.generate_features} == generating


def test_without_variations_it_ends_with_its_portfolio():
    assert (
        len(work_through(Agenda([spec("trees")], varies=False, rows=10_000), 5, lambda learner: 1))
        == 1
    )


@pytest.mark.parametrize("large", [False, True])
def test_the_learnt_orders_name_each_candidate_once(large):
    order = json.loads(ORDERS.read_text())["large" if large else "small"]
    assert sorted(order) == sorted(member.name for member in candidates(large))

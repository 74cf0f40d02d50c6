"""Generated tables, and ways to hand them to the product."""

import io
import json
import math
from statistics import NormalDist

import numpy as np
import pandas as pd

import foldstack
from foldstack.data.readers import read_file
from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.recipes import Recipe
from foldstack.settings import Settings
from foldstack.training.context import Context
from foldstack.training.rows import training_rows
from foldstack.training.stack import fit_stack
from foldstack.training.stacking.pool import Pool
from foldstack.training.stacking.recipes import make_stack_spec


def customers(count, seed=0):
    random = np.random.default_rng(seed)
    plan = random.choice(["basic", "plus", "family"], count, p=[0.5, 0.3, 0.2])
    months, tickets = random.integers(1, 60, count), random.poisson(1.2, count)
    fee = np.select([plan == "basic", plan == "plus"], [19, 34], 49) + random.normal(0, 4, count)
    risk = 1.2 * (plan == "basic") + 0.9 * tickets + 2 * (months < 9) - months / 25 + fee / 40 - 2.6
    return pd.DataFrame(
        {
            "customer_id": [f"C{seed}{number:05}" for number in range(count)],
            "plan": plan,
            "months": months,
            "monthly_fee": np.where(random.random(count) < 0.03, np.nan, fee.round(2)),
            "tickets": tickets,
            "region": random.choice(["north", "south", "east", "west"], count),
            "churned": np.where(1.5 * risk + random.logistic(size=count) > 0, "yes", "no"),
        }
    )


def mixed(count, classes=2, seed=0):
    """Numbers and categories, each with and without gaps, and a label `y` that depends on them."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 3)).round(4), columns=["a", "b", "gappy"])
    frame["whole"] = random.integers(-3, 4, count)
    frame["colour"] = random.choice(["red", "green", "blue"], count)
    town = random.integers(0, 40, count)
    frame["town"] = [f"town {number}" for number in town]
    score = frame.a + frame.b * frame.whole / 2 + (frame.colour == "red") + 2 * (town % 3 == 0)
    score += random.normal(0, 0.5, count) + frame.gappy
    frame["y"] = pd.qcut(score, classes, labels=[f"c{c}" for c in range(classes)]).astype(str)
    frame.loc[random.random(count) < 0.15, "gappy"] = np.nan
    frame.loc[random.random(count) < 0.1, "town"] = np.nan
    return frame


def amounts(count, seed=0):
    """The columns of `mixed`, and an amount `y` whose noise grows with `b`."""
    frame, random = mixed(count, seed=seed), np.random.default_rng(seed + 1000)
    mean = 500 + 40 * frame.a + 10 * frame.whole**2 + 60 * (frame.colour == "red")
    return frame.assign(y=mean + random.normal(size=count) * 10 * np.exp(frame.b / 2))


def flats(count, seed=0):
    random = np.random.default_rng(seed)
    district = random.choice(["centre", "harbour", "hills", "outskirts"], count)
    area, floor = random.lognormal(4.1, 0.4, count).round(), random.integers(0, 9, count)
    built, lift = random.integers(1900, 2024, count), random.random(count) < 0.5
    rate = pd.Series(district).map({"centre": 24, "harbour": 20, "hills": 17, "outskirts": 13})
    rent = rate * 1.6 * area**0.88 * (1 + floor * np.where(lift, 0.02, -0.015))
    rent *= random.lognormal(0, np.where(built < 1960, 0.18, 0.06))
    return pd.DataFrame(
        {
            "district": district,
            "area": area.astype(int),
            "floor": floor,
            "lift": np.where(lift, "yes", "no"),
            "built": built,
            "rent": [f"${value:,.0f}" for value in rent],
        }
    )


def loans(count, seed=0):
    """`sex` has no effect of its own, but goes with `income` and `hours_per_week`."""
    random = np.random.default_rng(seed)
    is_female = random.random(count) < 0.4
    hours = (random.normal(40, 6, count) - 7 * is_female).round().clip(5)
    income = (hours * random.lognormal(7, 0.3, count)).round(-2)
    debt, late = random.beta(2, 5, count).round(2), random.poisson(0.5, count)
    purpose = random.choice(["car", "home", "business", "study"], count)
    risk = 5 * debt + 0.8 * late - 2.8 * np.log(income / 40_000) + 0.8 * (purpose == "business")
    return pd.DataFrame(
        {
            "income": income.astype(int),
            "debt_ratio": debt,
            "late_payments": late,
            "hours_per_week": hours.astype(int),
            "purpose": purpose,
            "sex": np.where(is_female, "female", "male"),
            "defaulted": np.where(
                1.3 * (risk - 3.3) + random.logistic(size=count) > 0, "yes", "no"
            ),
        }
    )


def as_rows(frame):
    return json.loads(frame.to_json(orient="records", double_precision=15))


def as_csv(frame):
    return frame.to_csv(index=False).encode()


def read(content, settings=None, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_file(io.BytesIO(content), ReadOptions(**options), settings or Settings())


def labelled(frame, target="y", **request):
    with read(as_csv(frame)) as table:
        roles, _ = assign_roles(table, TrainRequest(target=target, **request), Settings())
        return roles, training_rows(table, roles)[0]


def fit(rows, seed=0, deadline=math.inf, **recipe):
    stack_spec = make_stack_spec(Recipe(**recipe), 200, rows and rows.task)
    return fit_stack(rows, stack_spec, seed, Context(Settings(), Pool()), deadline)


def member(algorithm, name=None, **params):
    return {"name": name, "algorithm": algorithm, "params": params}


QUICK = {"members": [member("logistic_regression"), member("lightgbm", n_estimators=20)]}
QUICK_AMOUNTS = {"members": [member("ridge"), member("lightgbm", n_estimators=40)]}
SLOW = {"members": [member("mlp", hidden_layer_sizes=[2048] * 4, max_iter=5000, alpha=0)]}


def probabilities(answers):
    """Of what `Model.predict` gives."""
    return answers.filter(like="probability_").to_numpy()


def rare(count, share=0.04, seed=0):
    """The probability of "yes" is exactly logistic in the columns, and about `share` in all."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 3)), columns=["a", "b", "c"])
    score = 1.5 * frame.a - frame.b + random.logistic(size=count)
    return frame.assign(y=np.where(score > NormalDist(0, 2.55).inv_cdf(1 - share), "yes", "no"))


def train(data, target="y", **options):
    return foldstack.train(data, target, **{"recipe": QUICK, "progress": False} | options)


def restack(model, data=None, **options):
    return foldstack.train(data, from_model=model, progress=False, **options)


def warned(subject):
    """The warnings of a Python model or report, by code."""
    return {each.code: each for each in getattr(subject, "info", subject).warnings}


def words(random, count):
    """Made-up words, such as `kabule`."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    return ["".join(random.choice(syllables, 3)) for _ in range(count)]


def reviews(count, classes=2, seed=0, length=12, vocabulary=None, space=" "):
    """Each class favours some of the words in `review`. `noise` is prose that tells nothing."""
    random = np.random.default_rng(seed)
    vocabulary = np.array(vocabulary or words(np.random.default_rng(0), 300))
    labels = random.integers(0, classes, count)
    chosen, noise = random.integers(0, len(vocabulary), (2, count, length))
    telling = random.random(chosen.shape) < 3 / length
    chosen[telling] = (5 * labels[:, None] + chosen % 5)[telling]
    return pd.DataFrame(
        {
            "review": [space.join(row) for row in vocabulary[chosen]],
            "noise": [space.join(row) for row in vocabulary[noise]],
            "x": (labels / 2 + random.normal(size=count)).round(3),
            "y": [f"c{label}" for label in labels],
        }
    )


def many_categories(columns, levels, rows_each=4):
    """Every value is long, and has as many rows as every other."""
    random, count = np.random.default_rng(0), levels * rows_each
    frame = pd.DataFrame(
        {
            f"c{column}": pd.Categorical.from_codes(
                random.permutation(count) % levels,
                [f"K{random.bytes(16).hex()}" for _ in range(levels)],
            )
            for column in range(columns)
        }
    )
    return frame.assign(y=np.where(frame.c0.cat.codes % 2, "odd", "even"))


def kinds(model):
    """Of a Python model's columns."""
    return {column.name: column.kind for column in model.info.columns}

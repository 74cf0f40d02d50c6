"""Generated tables with related ones. Each maker returns the arguments of `foldstack.train`."""

import json
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import expit

from foldstack.interface import answers
from foldstack.interface.arguments import related_data, train_request
from foldstack.interface.tables import current_limits, open_table
from foldstack.model.related.joining import Joined
from foldstack.model.related.tables import table_with_features
from foldstack.training.related.candidates import Candidates, looked_up
from foldstack.training.related.columns import describe_columns
from foldstack.training.related.links import Linker

START = pd.Timestamp("2024-01-01")
AISLES = ["food", "toys", "books", "garden", "tools", "baby", "sport", "music"]


def at(days):
    return START + pd.to_timedelta(np.round(np.asarray(days) * 86400), "s")


def shoppers(count, seed=0, cutoffs=(300, 390, 480), rate=0.04, spend=False):
    """Customers buy until they leave, sooner after returns and with a taste for some aisles."""
    random = np.random.default_rng(seed)
    products = pd.DataFrame(
        {
            "product_id": [f"P{each:03}" for each in range(120)],
            "aisle": random.choice(AISLES, 120),
            "price": random.lognormal(2.5, 0.8, 120).round(2),
        }
    )
    taste, fussy = random.dirichlet([0.4] * len(AISLES), count), random.beta(0.6, 5, count)
    plan, joined = random.choice(["basic", "plus"], count), random.uniform(0, 280, count)
    hazard = (
        np.exp(taste @ random.normal(0, 1, len(AISLES)) + 4 * fussy - (plan == "plus") / 2) / 900
    )
    days = np.minimum(random.exponential(1 / hazard), max(cutoffs) + 90 - joined)
    owner = np.repeat(np.arange(count), random.poisson(random.gamma(1.5, rate / 1.5, count) * days))
    aisle = (random.random((len(owner), 1)) > taste[owner].cumsum(axis=1)).sum(axis=1)
    by_aisle = [np.flatnonzero(products.aisle == each) for each in AISLES]
    product = np.array([by_aisle[each][random.integers(len(by_aisle[each]))] for each in aisle])
    quantity = 1 + random.poisson(random.gamma(1, 1, count)[owner])
    orders = pd.DataFrame(
        {
            "customer_id": owner,
            "ordered_at": at(joined[owner] + days[owner] * random.random(len(owner))),
            "product_id": products.product_id.to_numpy()[product],
            "quantity": quantity,
            "amount": (quantity * products.price.to_numpy()[product]).round(2),
            "status": np.where(random.random(len(owner)) < fussy[owner], "returned", "kept"),
        }
    ).sample(frac=1, random_state=0, ignore_index=True)
    parts = []
    for day in cutoffs:
        soon = orders[orders.ordered_at.between(at(day), at(day + 90))]
        spent = np.bincount(soon.customer_id, soon.amount, count).round(2)
        target = {"spend": spent} if spend else {"churned": np.where(spent, "no", "yes")}
        parts.append(
            pd.DataFrame({"customer_id": range(count), "cutoff": at(day), "plan": plan, **target})
        )
    return {
        "data": pd.concat(parts, ignore_index=True),
        "target": "spend" if spend else "churned",
        "time_column": "cutoff",
        "related": [
            {"name": "orders", "data": orders, "on": "customer_id", "time_column": "ordered_at"},
            {"name": "products", "data": products, "on": "product_id"},
        ],
    }


def card_payments(cards, seed=0):
    """A thief pays in a burst, more than the owner would, and at shops that are new to the card."""
    random = np.random.default_rng(seed)
    usual, home = random.lognormal(3.3, 0.8, cards), random.integers(300, size=cards)
    card = np.repeat(np.arange(cards), random.poisson(random.gamma(2, 20, cards)))
    shop = np.where(
        random.random(len(card)) < 0.8,
        random.geometric(0.3, len(card)),
        300 * random.random(len(card)),
    )
    day, amount = random.uniform(0, 120, len(card)), random.lognormal(0, 0.6, len(card))
    stolen = np.repeat(robbed := np.flatnonzero(random.random(cards) < 0.3), 3)
    of_theft = np.repeat(random.uniform(0, 120, len(robbed)), 3) + random.exponential(
        0.15, len(stolen)
    )
    card = np.r_[card, stolen]
    payments = pd.DataFrame(
        {
            "card_id": card,
            "paid_at": at(np.r_[day, of_theft]),
            "shop": [
                f"S{e}"
                for e in (home[card] + np.r_[shop, 300 * random.random(len(stolen))].astype(int))
                % 300
            ],
            "amount": (usual[card] * np.r_[amount, random.lognormal(0.7, 0.8, len(stolen))]).round(
                2
            ),
            "channel": random.choice(["chip", "web", "phone"], len(card), p=[0.6, 0.3, 0.1]),
            "fraud": np.arange(len(card)) >= len(day),
        }
    ).sort_values("paid_at", ignore_index=True)
    return {
        "data": payments[payments.paid_at > at(30)],
        "target": "fraud",
        "time_column": "paid_at",
        "related": [{"name": "payments", "data": payments.drop(columns="fraud"), "on": "card_id"}],
    }


def meter_readings(count, seed=0):
    """All clients share a cutoff. Cheats show in many weak signs, and in their largest bill."""
    random = np.random.default_rng(seed)
    risk, size = random.normal(size=count), random.lognormal(5, 1, count)
    client = np.repeat(np.arange(count), 1 + random.poisson(random.gamma(2, 10, count)))
    day, own = random.uniform(0, 2000, len(client)), risk[client]
    noise = random.normal(size=len(client)) * np.exp(own / 6) / 2
    bills = pd.DataFrame(
        {
            "client_id": client,
            "billed_on": at(day.round()),
            "usage": (size[client] * np.exp(noise - own * day / 12_000)).round(),
            "months": random.choice([2, 4, 8], len(client)),
            "remark": np.where(
                random.random(len(client)) < expit(own / 2 - 2),
                6,
                random.integers(7, 10, len(client)),
            ),
            "tariff_code": (
                random.integers(12, size=count)[client]
                + (random.random(len(client)) < expit(own / 2 - 3))
            ),
            "meter": random.choice(["gas", "power"], len(client)),
        }
    )
    largest = bills.sort_values("usage").groupby("client_id").meter.last().to_numpy()
    region = random.integers(15, size=count)
    odds = 1.3 * risk + 0.8 * (largest == "gas") + random.normal(0, 0.4, 15)[region] - 3
    clients = pd.DataFrame(
        {"client_id": range(count), "as_of": at(2001), "region": [f"R{e}" for e in region]}
    )
    return {
        "data": clients.assign(fraud=random.random(count) < expit(odds)),
        "target": "fraud",
        "time_column": "as_of",
        "related": [{"name": "bills", "data": bills, "on": "client_id"}],
    }


def by_name(arguments):
    return {each["name"]: each["data"] for each in arguments["related"]}


def brought_along(rows, orders, products):
    """JSON rows, each with its customer's orders and their products."""
    own = [orders[orders.customer_id == each] for each in rows.customer_id]
    return [
        row | {"orders": as_json(some), "products": as_json(products.merge(some[["product_id"]]))}
        for row, some in zip(as_json(rows), own, strict=True)
    ]


def as_json(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))


def every_feature(data, related, time_column="cutoff"):
    """Relations with all the features that training would try."""
    request = train_request({"related": related, "time_column": time_column, "preset": None})
    table = opened(data, related)
    linker = Linker(request, table, table.related)
    joined = Joined(relations := linker.relations(), linker.sources, np.arange(len(data)))
    for name in joined.placed:
        list(describe_columns(joined, name, {}))
    tables = [Candidates(joined, name) for name in joined.histories]
    relations.features = [f for each in tables for f in chain(each.always(), *each.families())]
    relations.features += looked_up(joined)
    return relations


def opened(data, related):
    return open_table(data, {}, current_limits(), related_data(related))


def features_for(relations, data, related):
    table = table_with_features(relations, opened(data, related))
    return answers.features(table, [each.name for each in relations.features], None)

"""Training with related tables in Python."""

import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import foldstack
from foldstack.errors import FoldstackError, InvalidInput
from foldstack.interface.arguments import train_request
from foldstack.interface.tables import current_limits
from foldstack.training.related.search import searched
from tests.support.related import (
    at,
    by_name,
    card_payments,
    every_feature,
    features_for,
    meter_readings,
    opened,
    shoppers,
)
from tests.support.samples import QUICK, train, warned

SHOP = shoppers(500)
CUSTOMERS, TABLES = SHOP["data"], by_name(SHOP)
EARLY, LATE = CUSTOMERS[:1000], CUSTOMERS[1000:]


@pytest.fixture(scope="module")
def model():
    return train(**SHOP | {"data": EARLY}, recipe=QUICK)


def search(arguments, **changes):
    """The features and the warnings, with no stack fitted."""
    arguments = arguments | changes
    request, table = (
        train_request(arguments | {"preset": None}),
        opened(arguments["data"], arguments["related"]),
    )
    _, wider, relations = searched(request, table, table.related, current_limits())
    return relations, {each.code: each.message for each in wider.warnings}


def names(relations):
    return [each.name for each in relations.features]


def test_history_predicts_later_rows_and_is_explained_by_name(model):
    answers = model.predict(LATE, related=TABLES)
    loss = log_loss(LATE.churned, answers.probability_yes)
    assert loss < 0.7 * log_loss(LATE.churned, [EARLY.churned.eq("yes").mean()] * len(LATE))
    assert model.evaluate(LATE, related=TABLES).entries[0].metrics["log_loss"] == pytest.approx(
        loss
    )
    features = model.features(LATE, related=TABLES)
    assert list(features) == model.info.related[0].features
    assert next(iter(model.info.importance)) in features
    assert {*features} <= {*model.explain(LATE[:1], related=TABLES)}
    pd.testing.assert_frame_equal(model.predict(LATE.join(features)), answers)
    assert "customer_id" not in model.info.importance or model.info.validation.group_column
    with pytest.raises(InvalidInput, match="needs the related table 'orders'"):
        model.predict(LATE)
    with pytest.raises(InvalidInput, match="needs a name and its data"):
        model.predict(LATE, related=TABLES["orders"])


def test_the_file_answers_alike_and_holds_no_related_row(tmp_path):
    orders = TABLES["orders"].copy()
    orders["device"] = [f"secret-{each}" for each in orders.customer_id]
    orders["amount"] += 0.000123
    people = pd.DataFrame(
        {"customer_id": range(500), "street": [f"secret {n // 2}" for n in range(500)]}
    )
    related = TABLES | {"orders": orders, "people": people}
    model = train(**SHOP | {"related": related}, recipe=QUICK, validation="random")
    model.save(path := tmp_path / "model.foldstack")
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert "people.street" in model.info.importance and b"secret" not in content
    assert not any(
        each.tobytes() in content for each in orders.amount.drop_duplicates(keep=False).to_numpy()
    )
    expected = model.predict(LATE, related=related)
    for loaded in (foldstack.load(path), pickle.loads(pickle.dumps(model))):
        assert loaded.predict(LATE, related=related).probability_yes.equals(
            expected.probability_yes
        )


@pytest.mark.parametrize(
    ("old", "new"),
    [(b'"table":"orders"', b'"table":"products"'), (b'"parent":"orders"', b'"parent":"x"')],
)
def test_a_file_whose_features_do_not_fit_its_tables_is_refused(model, tmp_path, old, new):
    model.save(path := tmp_path / "model.foldstack")
    with (
        zipfile.ZipFile(io.BytesIO(path.read_bytes())) as source,
        zipfile.ZipFile(path, "w") as changed,
    ):
        for name in source.namelist():
            changed.writestr(name, source.read(name).replace(b'": ', b'":').replace(old, new))
    with pytest.raises(FoldstackError, match=r"joins|features do not match"):
        foldstack.load(path)


def test_retraining_takes_all_the_related_rows_or_only_the_new_ones():
    orders, border = TABLES["orders"], at(400)
    earlier = TABLES | {"orders": orders[orders.ordered_at < border]}
    first = train(**SHOP | {"data": EARLY, "related": earlier}, recipe=QUICK)
    whole, newer = (
        foldstack.train(LATE, from_model=first, related=TABLES | {"orders": own}, progress=False)
        for own in (orders, orders[orders.ordered_at >= border])
    )
    assert whole.info.row_count == 1500
    assert list(whole.info.example_row) == list(first.info.example_row)
    pd.testing.assert_frame_equal(whole.out_of_fold, newer.out_of_fold)
    with pytest.raises(InvalidInput, match="new rows need the related table 'orders'"):
        foldstack.train(LATE, from_model=first, progress=False)
    with pytest.raises(InvalidInput, match="no related table 'visits'"):
        foldstack.train(from_model=first, related={"visits": orders}, progress=False)
    decided = foldstack.train(from_model=first, decision={"threshold": 0.3}, progress=False)
    ours, theirs = (each.predict(LATE, related=TABLES) for each in (decided, first))
    assert ours.probability_yes.equals(theirs.probability_yes)


def test_one_cutoff_for_all_rows_and_no_column_of_their_own():
    meters = meter_readings(2500)
    model = train(**meters | {"data": meters["data"].drop(columns="region")}, recipe=QUICK)
    assert (model.info.time_column, model.info.validation.time_column) == ("as_of", None)
    assert any(name.startswith("share of bills with remark = 6") for name in model.info.importance)


def test_a_leak_in_a_related_column_is_named_and_can_be_ignored():
    main = CUSTOMERS[:500]
    orders = TABLES["orders"].merge(
        main[["customer_id", "churned"]].rename(columns={"churned": "closed"})
    )
    leaky = SHOP | {
        "data": main[main.customer_id.isin(orders.customer_id[orders.ordered_at < at(300)])]
    }
    leaky["related"] = {"orders": orders}
    leaks = [w for w in train(**leaky, recipe=QUICK).info.warnings if w.code == "possible_leak"]
    assert leaks and all("computed from 'orders.closed'" in each.message for each in leaks)
    assert not any("closed" in name for name in names(search(leaky, ignore=["orders.closed"])[0]))


def test_a_payment_is_compared_with_the_cards_earlier_ones():
    cards = card_payments(500) | {"time_limit": 5}
    payments = cards["data"].rename_axis("payment_id").reset_index()
    relations, warnings = search(cards, data=payments, related={"payments": payments})
    assert relations.join("payments").on == {"card_id": "card_id"}
    found = names(relations)
    assert "'payments.fraud', which is the outcome of earlier rows" in warnings["possible_leak"]
    assert any(name.startswith("amount over mean of payments.amount") for name in found)
    assert any("with the same shop" in name for name in found)
    assert not any(name.startswith("fraud") or "same fraud" in name for name in found)
    constrained = names(search(cards, monotone={"amount": "increasing"}, protected=["shop"])[0])
    assert not any(name.startswith("amount over") or "shop" in name for name in constrained)


@pytest.mark.parametrize("seed", range(3))
def test_no_feature_is_kept_for_a_target_that_is_noise_even_if_each_customer_keeps_it(seed):
    noise = np.random.default_rng(seed).random(500) < 0.4
    relations, _ = search(SHOP, data=CUSTOMERS.assign(churned=noise[CUSTOMERS.customer_id]))
    assert names(relations) == ["count of orders"]


def test_a_weak_feature_is_found_within_a_few_keys_that_differ_much():
    random = np.random.default_rng(0)
    days = pd.DataFrame({"shop_id": np.arange(2400) % 8, "day": at(np.arange(2400) // 8)})
    weather = days.assign(rain=random.normal(size=2400))
    sales = (
        3 * np.sin(9 * days.shop_id) + weather.rain.shift(8).fillna(0) + random.normal(size=2400)
    )
    asked = {"data": days.assign(sales=sales), "target": "sales", "time_column": "day"}
    assert "latest weather.rain" in names(search(asked, related={"weather": weather})[0])


def test_keys_and_times_are_found_in_any_order_of_tables():
    products = TABLES["products"].rename(columns={"product_id": "id"})
    orders = TABLES["orders"].assign(id=range(len(TABLES["orders"])))
    data = CUSTOMERS.rename(columns={"customer_id": "id"})
    relations, _ = search(SHOP, data=data, related={"products": products, "orders": orders})
    assert [(j.name, j.parent, j.on, j.time_column, j.is_lookup) for j in relations.tables] == [
        ("orders", None, {"id": "customer_id"}, "ordered_at", False),
        ("products", "orders", {"product_id": "id"}, None, True),
    ]


def test_dates_that_lie_after_the_cutoff_give_no_features():
    gone = LATE[LATE.churned == "yes"][["customer_id"]]
    gone = gone.assign(cancelled_at=at(500 + np.arange(len(gone)) % 50), why="price")
    people = pd.DataFrame({"customer_id": range(500), "last_seen": at(np.arange(500) + 200)})
    relations, warnings = search(SHOP, related={"cancellations": gone, "people": people})
    assert relations.join("cancellations").time_column == "cancelled_at"
    assert names(relations) == ["count of cancellations"]
    assert "'last_seen' is ignored" in warnings["later_dates"] and "unseen_table" in warnings


def test_a_history_with_only_dates_is_not_seen_on_the_day_of_a_cutoff_with_a_clock():
    payments = card_payments(40)["data"]
    related = {"earlier": payments.assign(paid_at=payments.paid_at.dt.normalize())}
    found = features_for(every_feature(payments, related, "paid_at"), payments, related)
    days = related["earlier"].groupby("card_id").paid_at
    assert found["count of earlier"].tolist() == (days.rank(method="min") - 1).tolist()


def test_items_that_name_their_customer_still_get_the_time_of_their_order():
    orders = TABLES["orders"].rename_axis("order_id").reset_index()
    items = pd.concat([orders[["customer_id", "order_id", "amount"]]] * 3)
    relations = every_feature(
        CUSTOMERS, {"items": items.assign(amount=range(len(items))), "orders": orders}
    )
    assert (relations.join("items").parent, relations.join("items").on) == (
        "orders",
        {"order_id": "order_id"},
    )


def test_with_numbers_as_cutoffs_a_column_named_like_a_time_is_the_time():
    orders = TABLES["orders"].assign(day=lambda frame: frame.pop("ordered_at").dt.day_of_year)
    relations = every_feature(CUSTOMERS.assign(cutoff=200), {"orders": orders})
    assert relations.join("orders").time_column == "day"


def test_a_copied_row_of_a_lookup_is_harmless_and_a_differing_one_is_named():
    products, people = TABLES["products"], LATE[["customer_id", "plan"]]
    related = {
        "products": pd.concat([products, products[:2], products[:2]]),
        "people": pd.concat([people, people[:1]]),
    }
    relations = every_feature(LATE, TABLES | related)
    assert relations.join("products").is_lookup and relations.join("people").is_lookup
    once = TABLES | {"people": people}
    assert features_for(relations, LATE, TABLES | related).equals(
        features_for(relations, LATE, once)
    )
    related["products"] = pd.concat([products, products[:1].assign(price=0.5)])
    with pytest.raises(
        InvalidInput, match=r"'products' needs one row .* 'P000'. They differ in 'price'"
    ):
        features_for(relations, LATE, TABLES | related)


def test_yes_and_no_are_the_same_however_they_are_written():
    orders = TABLES["orders"].assign(gift=lambda frame: frame.quantity > 2)
    relations = every_feature(LATE, {"orders": orders})
    expected = features_for(relations, LATE, {"orders": orders})
    assert expected["mean of orders.gift"].nunique() > 9
    for gift in (orders.gift * 1, np.where(orders.gift, "Yes", "No")):
        assert features_for(relations, LATE, {"orders": orders.assign(gift=gift)}).equals(expected)


def test_a_table_that_is_stale_empty_or_respelt_draws_a_warning(model):
    orders = TABLES["orders"]
    for code, changed in (
        ("stale_table", orders[orders.ordered_at < at(390)]),
        ("unmatched_keys", orders[:0]),
        ("unseen_category", orders.replace("kept", "delivered")),
    ):
        with pytest.warns(UserWarning, match="Related table 'orders'"):
            answers = model.predict(LATE, related=TABLES | {"orders": changed})
        assert [each["code"] for each in answers.attrs["warnings"]] == [code]
    assert not model.predict(LATE, related=TABLES).attrs["warnings"]


ORDERS = SHOP["related"][0]


def with_orders(on="customer_id", **columns):
    return {"related": [{"name": "orders", "data": TABLES["orders"].assign(**columns), "on": on}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time_column": None}, "needs a cutoff.* If it is in 'cutoff', set `time_column`"),
        (with_orders(paid_at=at(9)), "several columns of times: 'ordered_at', 'paid_at'"),
        (with_orders(customer_id="C7"), "Only 0% of the keys .* such as 'C7'"),
        (with_orders(on="customer"), "joined on 'customer'.* Did you mean 'customer_id'"),
        ({"related": [ORDERS | {"time_column": "quantity"}]}, "only one of .* holds dates"),
        ({"related": [ORDERS | {"time_column": "status"}]}, "needs dates or numbers"),
        ({"related": [ORDERS | {"name": "plan"}]}, "main table has a column 'plan'"),
        ({"related": [ORDERS | {"name": "a.b"}]}, "cannot be called 'a.b'"),
        ({"related": [ORDERS, ORDERS]}, "same name"),
        ({"related": [{"name": "orders"}]}, "needs a name and its data"),
        ({"related": {"orders": TABLES["orders"][:0]}}, "no rows to learn from"),
        ({"ignore": ["orders.amuont"]}, "Did you mean 'orders.amount'"),
        ({"horizon": 3}, "forecast takes no related tables"),
    ],
)
def test_a_request_that_cannot_be_right_is_refused_with_its_cause(changes, message):
    with pytest.raises(InvalidInput, match=message):
        search(SHOP | {"data": CUSTOMERS[:500]}, **changes)


def test_keys_that_differ_only_in_zeros_stay_apart_if_one_table_has_both():
    main = pd.DataFrame({"code": ["7", "07", "8"] * 10, "y": [0, 1] * 15})
    sizes = pd.DataFrame({"code": ["7", "07", "8"], "size": [1, 2, 3]})
    model = train(main, related={"sizes": sizes}, recipe=QUICK)
    assert model.features(main[:3], related={"sizes": sizes})["sizes.size"].tolist() == [1, 2, 3]
    assert "guessed_key" in warned(model.info)

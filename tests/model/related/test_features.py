"""Features from related tables, against plain SQL and against changes that must not count."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from foldstack.errors import InvalidInput
from foldstack.model.related.json_rows import rows_with_features
from foldstack.model.related.tables import table_with_features
from tests.support.related import START, as_json, at, every_feature, features_for, opened

ZONES = ["UTC", "Asia/Kolkata", "America/Los_Angeles", "Pacific/Auckland"]


def tables(seed, orders=700):
    """Times fall on a coarse grid, so that many are tied with each other and with cutoffs."""
    random = np.random.default_rng(seed)

    def gappy(values):
        return pd.Series(values).mask(random.random(len(values)) < 0.1)

    main = pd.DataFrame(
        {
            "customer_id": random.integers(14, size=30),
            "cutoff": at(5 * random.integers(4, 40, 30)),
            "amount": random.integers(1, 90, 30),
            "status": random.choice(["kept", "sent", "lost"], 30),
        }
    )
    return main, {
        "orders": pd.DataFrame(
            {
                "customer_id": (12 * random.random(orders) ** 2).astype(int),
                "ordered_at": at(2.5 * random.integers(80, size=orders)),
                "product_id": random.choice([*"abcdef"], orders),
                "quantity": random.integers(1, 4, orders),
                "amount": gappy(random.integers(-5, 40, orders) / 10 + 1e4),
                "status": gappy(random.choice(["kept", "sent", "lost"], orders)),
            }
        ),
        "products": pd.DataFrame({"product_id": [*"abcde"], "price": [1.5, 2, 7, 3, 90]}),
        "people": pd.DataFrame(
            {
                "customer_id": range(13),
                "born": at(-400.0 * np.arange(13)),
                "town": [*"xyz" * 4, "x"],
            }
        ),
    }


@pytest.fixture(scope="module")
def relations():
    return every_feature(*tables(0))


def with_gaps_alike(column):
    """SQL and JSON have None where a frame has NaN."""
    return pd.Series([np.nan if pd.isna(each) else each for each in column])


def as_sql(feature):
    """The feature for the main row `m`, with times in days."""

    def name(source):
        return f"{'m' if not source.table else source.table}.{source.column}"

    if feature.aggregate == "value":
        value = "m.cutoff - born" if feature.of.column == "born" else feature.of.column
        return f"(select {value} from people where customer_id = m.customer_id)"
    x, t = feature.of and name(feature.of), "orders.ordered_at"
    past = "customer_id = m.customer_id and ordered_at < m.cutoff"
    match = f"{name(feature.where)} = " if feature.where else "1"
    if feature.where:
        match += name(feature.own) if feature.own else f"'{feature.equals}'"

    def over(window):
        rows = f"from orders left join products using (product_id) where {past}"
        if window.span:
            rows += f" and {t} >= m.cutoff - {window.span}"
        if window.rows:
            later = f"select count(*) from orders o where {past} and o.ordered_at > {t}"
            rows += f" and ({later}) < {window.rows}"
        if feature.aggregate == "share":
            return f"(select avg(coalesce({match}, 0)) {rows})"
        rows += f" and {match}"
        if feature.aggregate == "latest":
            return f"(select {x} {rows} order by {t} desc, {x} desc limit 1)"
        if feature.aggregate == "largest":
            size = name(feature.other)
            order = f"order by {size} desc, {t} desc, {x} desc limit 1"
            return f"(select {x} {rows} and {size} is not null {order})"
        # Less a constant, the squares lose no digits.
        d = f"({x} - {1e4 * (x == 'orders.amount')})"
        if feature.aggregate in ("std", "trend"):
            rows += f" and {x} is not null"
        value = {
            "count": "count(*)",
            "recency": f"m.cutoff - max({t})",
            "age": f"m.cutoff - min({t})",
            "gap": f"(max({t}) - min({t})) / (count(*) - 1)",
            "distinct": f"count(distinct {x or t})",
            "missing": f"avg({x} is null)",
            "sum": f"total({x} * {name(feature.other) if feature.other else 1})",
            "mean": f"avg({x})",
            "min": f"min({x})",
            "max": f"max({x})",
            "std": f"root((total({d} * {d}) - total({d}) * avg({d})) / (count(*) - 1))",
            "trend": f"(total({d} * {t}) - total({d}) * avg({t})) "
            f"/ (total({t} * {t}) - total({t}) * avg({t}))",
        }[feature.aggregate]
        return f"(select 1.0 * {value} {rows})"

    value = over(feature.window) + (f" / {over(feature.baseline)}" if feature.baseline else "")
    return f"m.{feature.own.column} / {value}" if feature.own and not feature.where else value


def test_every_feature_is_that_of_plain_sql(relations):
    main, related = tables(1, orders=400)
    database = sqlite3.connect(":memory:")
    database.create_function("root", 1, lambda x: x if x is None else max(x, 0) ** 0.5)
    for name, frame in {"main": main, **related}.items():
        days = {c: (v - START) / pd.Timedelta("1D") for c, v in frame.select_dtypes("M").items()}
        frame.assign(**days).to_sql(name, database)
    database.execute("create index by_key on orders (customer_id, ordered_at)")
    found = features_for(relations, main, related)
    assert {each.aggregate for each in relations.features} == {
        *("count", "share", "recency", "age", "gap", "distinct", "missing", "sum", "mean"),
        *("std", "min", "max", "trend", "latest", "largest", "value"),
    }
    for feature in relations.features:
        expected = pd.read_sql(f"select {as_sql(feature)} as value from main m", database).value
        pd.testing.assert_series_equal(
            with_gaps_alike(found[feature.name]),
            with_gaps_alike(expected),
            check_dtype=False,
            rtol=1e-9,
            atol=1e-6,
            obj=feature.name,
        )


def test_names_are_for_people_and_tell_features_apart(relations):
    names = [each.name for each in relations.features]
    assert len(set(names)) == len(names)
    assert {
        "sum of orders.amount, last 90 days",
        "share of orders with status = lost",
        "days since the latest of orders",
        "orders.status at the largest products.price",
        "amount over mean of orders.amount, last 10 rows",
        "count of orders with the same status, last 30 days",
        "days since people.born",
    } <= set(names)


def in_a_zone(times, random):
    """The same moments, typed or as text, and in one zone or in a zone for each."""
    moments = times.dt.tz_localize("UTC")
    return [
        moments.dt.tz_convert(random.choice(ZONES)),
        [each.tz_convert(random.choice(ZONES)).isoformat() for each in moments],
        moments.dt.tz_convert("Asia/Tokyo").dt.strftime("%d %b %Y %H:%M:%S.%f JST"),
        times,
    ][random.integers(4)]


@pytest.mark.parametrize("seed", range(10))
def test_rows_from_a_rows_time_on_never_change_its_features(relations, seed):
    random, (main, related) = np.random.default_rng(seed), tables(seed, orders=300)
    before, orders = features_for(relations, main, related), related["orders"]
    row = main.loc[at_ := random.choice(np.flatnonzero(main.customer_id < 6))]
    is_later = orders.ordered_at >= row.cutoff
    others = tables(seed + 100, orders=60)[1]["orders"].assign(customer_id=row.customer_id)
    delays = pd.to_timedelta(random.choice([0, 0, 1, 10**6, 10**11], 60), "us")
    changed = pd.concat(
        [
            orders[~is_later],
            orders[is_later].sample(frac=0.5, random_state=seed).assign(amount=1e9, status="new"),
            others.assign(ordered_at=row.cutoff + delays),
        ],
        ignore_index=True,
    ).sample(frac=1, random_state=seed)
    changed["ordered_at"] = in_a_zone(changed.ordered_at, random)
    main["cutoff"] = in_a_zone(main.cutoff, random)
    after = features_for(relations, main, related | {"orders": changed})
    pd.testing.assert_series_equal(after.loc[at_], before.loc[at_], check_exact=True)
    assert not after.equals(before)


def test_a_row_one_microsecond_before_the_cutoff_counts(relations):
    main, related = tables(0)
    times = main.cutoff[0] - pd.to_timedelta([1, 0], "us")
    orders = related["orders"][:2].assign(customer_id=main.customer_id[0], ordered_at=times)
    assert (
        features_for(relations, main[:1], related | {"orders": orders})["count of orders"][0] == 1
    )


def test_frames_files_and_json_rows_give_the_very_same_features(relations, tmp_path):
    main, related = tables(2, orders=200)
    expected = features_for(relations, main, related)
    for name, frame in {"main": main, **related}.items():
        frame.to_csv(
            tmp_path / name, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
        )
    files = {name: tmp_path / name for name in related}
    orders = related["orders"].merge(related["products"], how="left")
    nested = []
    for row in as_json(main):
        own = as_json(orders[orders.customer_id == row["customer_id"]].drop(columns="customer_id"))
        person = as_json(related["people"].query(f"customer_id == {row['customer_id']}"))
        inner = [each | {"products": {"price": each.pop("price")}} for each in own]
        nested.append(row | {"orders": inner, "people": person[0] if person else None})
    whole = [row | {k: as_json(v) for k, v in related.items()} for row in as_json(main)]
    for found in (
        features_for(relations, tmp_path / "main", files),
        features_for(relations, pd.DataFrame(whole), {}),
        *(pd.DataFrame(rows_with_features(relations, rows, True)[0]) for rows in (nested, whole)),
    ):
        pd.testing.assert_frame_equal(
            found[expected.columns].apply(with_gaps_alike),
            expected.apply(with_gaps_alike),
            check_exact=True,
        )


def test_a_customer_without_history_is_an_ordinary_case(relations):
    main, related = tables(0)
    new = main[:1].assign(customer_id=999)
    empty = {name: frame[:0] for name, frame in related.items()}
    for given in (related, empty):
        assert not table_with_features(relations, opened(new, given), strict=True).warnings
        found = features_for(relations, new, given).loc[0]
        assert (found["count of orders"], found["sum of orders.amount"]) == (0, 0)
        assert pd.isna(found["mean of orders.amount"])
    (row,), warnings = rows_with_features(
        relations, [as_json(new)[0] | {"orders": [], "people": []}], True
    )
    assert (row["count of orders"], row["mean of orders.amount"], warnings) == (0, None, [])


def test_keys_match_in_spite_of_zeros_and_types_or_are_named(relations):
    main, related = tables(0)
    expected, orders = features_for(relations, main, related), related["orders"]
    padded = orders.assign(customer_id=orders.customer_id.map("{:03}".format))
    padded["product_id"] = padded.product_id.str.upper()
    found = features_for(
        relations, main.astype({"customer_id": float}), related | {"orders": padded}
    )
    same = [name for name in expected if "product_id" not in name or "share" in name]
    pd.testing.assert_frame_equal(found[same], expected[same])
    other = related | {"orders": orders.assign(customer_id=orders.customer_id.map("C{}".format))}
    (warning,) = table_with_features(relations, opened(main, other)).warnings
    assert warning.code == "unmatched_keys"
    assert f"'{main.customer_id[0]}'" in warning.message and "'C" in warning.message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m, r: r.pop("products"), "needs the related table 'products'"),
        (lambda m, r: r.update(order=r.pop("orders")), "It was not trained with 'order'"),
        (lambda m, r: r["orders"].pop("amount"), "'orders' lacks the column 'amount'"),
        (lambda m, r: r["orders"].pop("ordered_at"), "'orders' lacks the column 'ordered_at'"),
        (lambda m, r: m.pop("customer_id"), "main table lacks the column 'customer_id'"),
        (lambda m, r: m.pop("cutoff"), "main table lacks the column 'cutoff'"),
        (lambda m, r: r["products"].update({"product_id": ["b"]}), "several for 'b'"),
    ],
)
def test_what_is_missing_or_ambiguous_is_refused(relations, change, message):
    main, related = tables(0)
    change(main, related)
    with pytest.raises(InvalidInput, match=message):
        features_for(relations, main, related)


def test_json_rows_are_refused_or_warned_of_like_tables(relations):
    row = {"customer_id": 1, "cutoff": "2024-05-01", "amount": 1, "status": "kept", "people": []}
    order = as_json(tables(0)[1]["orders"][:1])[0] | {"customer_id": 1, "ordered_at": "2024-01-01"}
    for given, message in (
        (row, "index 0 was refused. The model needs the related table 'orders'"),
        (row | {"orders": 3}, "must be a list of objects"),
        (row | {"orders": [], "cutoff": None}, "no time in 'cutoff'"),
        (row | {"orders": [order | {"amount": "much"}], "products": []}, "'much' in 'amount'"),
    ):
        with pytest.raises(InvalidInput, match=message):
            rows_with_features(relations, [given], strict=True)
    orders = [order | {"amount": "much"}, order | {"ordered_at": None}]
    _, warnings = rows_with_features(relations, [row | {"orders": orders, "products": []}], False)
    assert {(w.code, w.column) for w in warnings} == {
        ("not_a_number", "orders.amount"),
        ("untimed_rows", "orders.ordered_at"),
    }


def test_items_get_the_key_and_the_time_of_their_order():
    random = np.random.default_rng(0)
    main = pd.DataFrame({"id": range(20), "cutoff": 50})
    orders = pd.DataFrame({"id": range(200), "customer_id": random.integers(20, size=200)})
    orders["day"] = random.integers(100, size=200)
    items = pd.DataFrame({"order_id": random.integers(200, size=900), "price": random.random(900)})
    related = [
        {"name": "items", "data": items},
        {"name": "orders", "data": orders, "time_column": "day"},
    ]
    found = features_for(every_feature(main, related), main, related)
    recent = items.merge(orders, left_on="order_id", right_on="id").query("20 <= day < 50")
    expected = np.bincount(recent.customer_id, recent.price, 20)
    assert found["sum of items.price, last 30 time units"].tolist() == pytest.approx(expected)


def test_a_long_table_gives_the_same_features_in_pieces(relations, monkeypatch):
    main, related = tables(3)
    related["orders"]["customer_id"] = (
        related["orders"].customer_id.astype("Int64").replace(3, None)
    )
    expected = features_for(relations, main, related)
    monkeypatch.setattr("foldstack.data.table._ROWS_IN_A_PIECE", 64)
    pd.testing.assert_frame_equal(
        features_for(relations, main, related), expected, check_exact=True
    )


def test_the_fields_of_an_object_are_columns_in_json_as_in_a_frame():
    main, _ = tables(0)
    homes = pd.DataFrame({"customer_id": range(14), "home": [{"rooms": n % 4} for n in range(14)]})
    row = as_json(main)[0] | {"homes": {"home": {"rooms": 3}}}
    (found,), warnings = rows_with_features(every_feature(main, {"homes": homes}), [row], True)
    assert (found["homes.home.rooms"], warnings) == (3, [])

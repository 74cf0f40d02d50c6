"""Generated tables of entities and of time, with the rows that come after launch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

SORTS = ("entities", "trend", "seasons", "shifts", "both", "neither")


@dataclass
class Structured:
    train: pd.DataFrame
    to_come: dict[str, pd.DataFrame]
    """By the `rows` of `expected`. The first is what a user of this table would meet."""
    task: str
    key: str | None
    clock: str | None


def structured(sort, seed, count=None, task=None):
    """The rows are shuffled, and the columns have names that mean nothing."""
    random = np.random.default_rng([SORTS.index(sort), seed])
    count = count or int(random.integers(1500, 5000))
    task = task or random.choice(["regression", "classification"])
    has_key, has_clock = sort in ("entities", "both"), sort not in ("entities", "neither")
    days, groups = int(random.integers(300, 1400)), count // int(random.choice([5, 12, 40]))
    weights, level = random.normal(0, 0.5, 4), _level(sort, random, days)
    traits = random.normal(size=(2 * groups, 2)).round(2)
    effects = 0.5 * traits[:, 0] + random.normal(0, random.uniform(0.6, 1.5), 2 * groups)
    serials, has_traits = random.permutation(90_000)[: 2 * groups] + 10_000, random.random() < 0.7
    serials = serials if random.random() < 0.5 else np.char.add("k", serials.astype(str))
    is_dated = random.random() < 0.75
    names = dict(zip(("key", "clock", *"abcdefg"), random.permutation(9), strict=True))
    names = {role: f"c{number}" for role, number in names.items()}

    def rows(count, first_day, last_day, first_group):
        x, kind = random.normal(size=(count, 4)), random.integers(5, size=count)
        score = x @ weights + 0.6 * np.sin(2 * x[:, 0]) + 0.4 * x[:, 1] * x[:, 2] + 0.2 * kind
        columns = dict(zip("abcd", x.T.round(3), strict=True))
        columns["e"] = np.array(list("vwxyz"))[kind]
        if has_key:
            group = first_group + random.integers(groups, size=count)
            score, columns["key"] = score + effects[group], serials[group]
            columns |= {"f": traits[group, 0], "g": traits[group, 1]} if has_traits else {}
        if has_clock:
            day = first_day + np.arange(count) * (last_day - first_day) // count
            score = score + level[day]
            columns["clock"] = str_of(day) if is_dated else day
        frame = pd.DataFrame(columns).rename(columns=names).sort_index(axis=1)
        if task == "regression":
            frame["y"] = (50 + 10 * (score + random.normal(0, 0.7, count))).round(2)
        else:
            frame["y"] = np.where(random.random(count) < expit(score - 0.8), "yes", "no")
        return frame.sample(frac=1, random_state=seed, ignore_index=True)

    train, later = rows(count, 0, days, 0), (count * 3 // 7, days, days * 10 // 7)
    to_come = {"later" if has_clock else "known_groups" if has_key else "similar": rows(*later, 0)}
    if has_key:
        to_come = {"new_groups": rows(*later, groups)} | to_come
    if sort == "both":
        to_come["known_groups"] = to_come["later"]
    key, clock = (
        names[role] if has else None for role, has in (("key", has_key), ("clock", has_clock))
    )
    return Structured(train, to_come, str(task), key, clock)


def str_of(days):
    return (np.datetime64("2021-03-01") + days).astype(str)


def _level(sort, random, days):
    """Return what each day adds to the score, also after the training rows."""
    time = np.arange(2 * days)
    sort = random.choice(["trend", "seasons", "shifts"]) if sort == "both" else sort
    size = random.uniform(0.5, 1.5) * random.choice([-1, 1])
    if sort == "trend":
        return 2 * size * ((time / days) ** random.choice([1, 1, 0.7, 1.4]) - 0.5)
    if sort == "seasons":
        weekly = random.normal(0, 0.3, 7)[time % 7]
        return size * np.sin(2 * np.pi * (time / 365.25 + random.random())) + weekly
    jumps = random.random(2 * days) < random.uniform(3, 12) / days
    return np.cumsum(jumps * random.normal(0, 0.5 * abs(size), 2 * days))


def sales():
    """Two years of weekly sales in 24 shops, of which six open late."""
    random, weeks, rows = (
        np.random.default_rng(7),
        pd.date_range("2024", periods=104, freq="7D"),
        [],
    )
    for shop in range(24):
        area, own = int(random.integers(8, 40) * 10), random.normal(0, 45)
        for week in range(0 if shop < 18 else int(random.integers(20, 90)), 104):
            promoted, season = random.random() < 0.2, 30 * np.sin(2 * np.pi * (week - 12) / 52)
            mean = 160 + 0.6 * area + own + 0.9 * week + season + 55 * promoted
            units = int(mean + random.normal(0, 16))
            rows.append(
                (weeks[week].date(), f"S{101 + shop}", area, "yes" if promoted else "no", units)
            )
    columns = ["week", "shop", "area", "promotion", "units"]
    return pd.DataFrame(rows, columns=columns).sort_values(["week", "shop"])

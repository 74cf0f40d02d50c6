"""Write the forecasting guide's tables beside this file: invented weekly sales of three shops."""

from pathlib import Path

import numpy as np
import pandas as pd

SHOPS = {"north": 1.0, "harbour": 1.6, "old town": 0.7}
# The usual sales of each item, and the week of the year when it sells best.
ITEMS = {"coffee": (220, 2), "ice cream": (90, 29), "soup": (60, 50), "juice": (130, 24)}
WEEKS, HORIZON = pd.date_range("2023-01-02", "2026-08-17", freq="W-MON"), 8


def one_series(rng: np.random.Generator, shop: str, item: str) -> pd.DataFrame:
    usual, peak = ITEMS[item]
    promo = rng.random(len(WEEKS)) < 0.12
    season = 0.35 * np.cos(2 * np.pi * (WEEKS.day_of_year / 365 - peak / 52))
    drift = rng.normal(0.001, 0.012, len(WEEKS)).cumsum()
    rates = SHOPS[shop] * usual * np.exp(season + drift + 0.4 * promo)
    columns = {"shop": shop, "item": item, "week": WEEKS, "promo": promo.astype(int)}
    return pd.DataFrame(columns | {"units": rng.poisson(rates)})


def write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    table = pd.concat([one_series(rng, shop, item) for shop in SHOPS for item in ITEMS])
    is_later = table.week >= WEEKS[-HORIZON]
    table[~is_later].to_csv(folder / "history.csv", index=False)
    table[is_later].drop(columns="units").to_csv(folder / "planned.csv", index=False)
    table[is_later].to_csv(folder / "actuals.csv", index=False)


if __name__ == "__main__":
    write(Path(__file__).parent)

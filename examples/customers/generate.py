"""Write the tutorial's tables beside this file: invented subscribers, with a row for each month.

A customer has `churned` if they did not renew at the end of the month. Some come back later.
In May 2026 the premium plan's fee rises, and its customers begin to leave.
"""

from pathlib import Path

import numpy as np
import pandas as pd

ACTIVE = 500
FEES = {"basic": 9, "standard": 19, "premium": 29}
RAISED_FEE, RAISED_IN = 45, pd.Timestamp("2026-05-01")
MONTHS = pd.date_range("2025-08-01", "2026-06-01", freq="MS")


def new_customers(rng: np.random.Generator, count: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "customer_id": [f"C{n}" for n in rng.choice(range(1000, 10_000), count, replace=False)],
            "plan": rng.choice(list(FEES), count, p=[0.4, 0.3, 0.3]),
            "usual_hours": rng.lognormal(2.6, 0.6, count),
            "restlessness": rng.normal(0, 1.5, count),  # No table shows this.
        }
    )


def one_month(rng: np.random.Generator, active: pd.DataFrame, month: pd.Timestamp) -> pd.DataFrame:
    hours = active.usual_hours * rng.lognormal(0, 0.3, len(active))
    tickets = rng.poisson(0.7, len(active))
    pays_more = (active.plan == "premium") & (month >= RAISED_IN)
    log_odds = -3 - 1.6 * np.log(hours / 13) + 0.8 * tickets + active.restlessness
    log_odds += 0.6 * (active.plan == "basic") - 0.6 * (active.plan == "premium") + 4 * pays_more
    leaves = rng.random(len(active)) < 1 / (1 + np.exp(-log_odds))
    return pd.DataFrame(
        {
            "customer_id": active.customer_id,
            "month": month,
            "plan": active.plan,
            "monthly_fee": active.plan.map(FEES).mask(pays_more, RAISED_FEE),
            "usage_hours": hours.round(1).mask(rng.random(len(active)) < 0.05),
            "tickets": tickets,
            "churned": np.where(leaves, "yes", "no"),
        }
    ).sort_values("customer_id")


def write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    everyone = new_customers(rng, 2000)
    active, waiting, months = everyone[:ACTIVE], everyone[ACTIVE:], []
    for month in MONTHS:
        months.append(rows := one_month(rng, active, month))
        gone = rows.index[(rows.churned == "yes") & (rng.random(ACTIVE) < 0.3)]
        active = pd.concat([active.drop(gone), waiting[: len(gone)]])
        waiting = waiting[len(gone) :]
    pd.concat(months[:-3]).to_csv(folder / "history.csv", index=False)
    for name, rows in zip(("april", "may", "june"), months[-3:], strict=True):
        rows.drop(columns="churned").to_csv(folder / f"{name}.csv", index=False)
        outcomes = rows[["customer_id", "month", "churned"]]
        outcomes.to_csv(folder / f"{name}-outcomes.csv", index=False)


if __name__ == "__main__":
    write(Path(__file__).parent)

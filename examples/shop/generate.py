"""Write the tables of an invented shop: `python examples/shop/generate.py`."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

START, CUTOFFS, NEXT = date(2025, 1, 1), (date(2025, 10, 1), date(2026, 1, 1)), date(2026, 4, 1)
AISLES = {"baby": 3.0, "books": 0.5, "food": 0.7, "garden": 1.2}  # How soon their buyers leave.
QUARTER = timedelta(90)


def tables():
    draw = random.Random(0)
    products = [
        (f"P{number:02}", aisle, round(draw.lognormvariate(2.5, 0.6), 2))
        for number, aisle in enumerate([*AISLES] * 8, 1)
    ]
    orders, known, new = [], [], []
    for customer in range(1001, 1601):
        plan, taste = draw.choice(["basic", "plus"]), draw.choice([*AISLES])
        returns, pause = draw.random() ** 4 / 2, draw.uniform(15, 60)
        day = draw.uniform(0, 240)
        leaves = day + draw.expovariate(AISLES[taste] * (1 + 5 * returns) / 1200)
        dates = []
        while day < min(leaves, (NEXT - START).days) or not dates:
            liked = [each for each in products if each[1] == taste or draw.random() < 0.1]
            product, _, price = draw.choice(liked)
            dates.append(START + timedelta(int(day)))
            status = "returned" if draw.random() < returns else "kept"
            orders.append(
                (customer, dates[-1], product, round(price * draw.randint(1, 3), 2), status)
            )
            day += draw.expovariate(1 / pause)
        for cutoff in CUTOFFS:
            stays = any(cutoff <= each < cutoff + QUARTER for each in dates)
            known.append((customer, cutoff, plan, "no" if stays else "yes"))
        new.append((customer, NEXT, plan))
    orders.sort(key=lambda order: order[1])
    return {
        "customers": [("customer_id", "cutoff", "plan", "churned"), *known],
        "april": [("customer_id", "cutoff", "plan"), *new],
        "orders": [("customer_id", "ordered_at", "product_id", "amount", "status"), *orders],
        "products": [("product_id", "aisle", "price"), *products],
    }


def write(folder):
    for name, lines in tables().items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(lines)


if __name__ == "__main__":
    write(Path(__file__).parent)

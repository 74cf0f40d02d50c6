"""Tables with several targets, and with tags."""

import numpy as np
import pandas as pd

from tests.support.samples import member

TARGETS = ["y", "kind", "amount"]
TAGS = ["billing", "complaint", "dress", "late", "size"]
JOINT = {"members": [member("tuned_logistic"), member("lightgbm", n_estimators=15)], "folds": 3}


def several(count, seed=0):
    """It has two classes, three classes, an amount, and tags with semicolons between them."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 4)).round(3)
    colour = random.choice(["red", "green", "blue"], count)
    noise = random.normal(size=(8, count))
    scores = np.column_stack([x[:, 0], x[:, 1], x[:, 0] + x[:, 2], -x[:, 1], x[:, 3]])
    marks = 2 * scores + noise[3:].T > 1.2
    return pd.DataFrame(x, columns=list("abcd")).assign(
        colour=colour,
        y=np.where(2 * x[:, 0] + (colour == "red") + noise[0] > 0.8, "yes", "no"),
        kind=np.array(["low", "mid", "top"])[np.digitize(2 * x[:, 1] + noise[1], [-1, 1])],
        amount=(500 + 80 * x[:, 2] + 40 * x[:, 0] + 20 * noise[2]).round(2),
        tags=[";".join(random.permutation(np.array(TAGS)[own])) for own in marks],
    )


def with_targets(count, seed=0):
    return several(count, seed).drop(columns="tags")


def with_tags(count, seed=0):
    return several(count, seed).drop(columns=TARGETS)


def marks_of(cells):
    """Return a column of 0 and 1 for each of `TAGS`, from lists or from separated text."""
    lists = [each.split(";") if isinstance(each, str) else each for each in cells]
    return np.array([[tag in own for tag in TAGS] for own in lists], int)


_PHRASES = {
    "billing": ["I was charged twice", "the invoice is wrong", "my card was declined"],
    "delivery": ["the parcel is late", "nothing has arrived", "the courier left it outside"],
    "damaged": ["the box was crushed", "the screen is cracked", "a part is broken"],
    "refund": ["I want my money back", "please refund the order", "can I send it back"],
}
_FILLERS = ["hello", "about my last order", "please get in touch", "thank you", "this is new to me"]


def tickets(count, seed=0):
    """Support tickets, with the team that took each, its hours of work, and its tags."""
    random, lines = np.random.default_rng(seed), []
    for _ in range(count):
        tags = [tag for tag in random.permutation(list(_PHRASES)) if random.random() < 0.3]
        said = [random.choice(_PHRASES[tag]) for tag in tags if random.random() < 0.9]
        said += list(random.choice(_FILLERS, 2, replace=False))
        plan, value = random.choice(["free", "plus", "business"]), random.lognormal(4, 0.7)
        pulls = [
            ("billing" in tags) + ("refund" in tags) / 2,
            ("delivery" in tags) + ("damaged" in tags),
            0.4,
        ]
        hours = (1 + len(tags) + 2 * ("damaged" in tags) + value / 100) * random.lognormal(0, 0.25)
        lines.append(
            {
                "message": ", ".join(random.permutation(said)),
                "plan": plan,
                "order_value": round(value, 2),
                "team": ["accounts", "logistics", "front desk"][
                    np.argmax(pulls + random.normal(0, 0.2, 3))
                ],
                "hours": round(hours / (1 + (plan == "business")), 1)
                if random.random() < 0.8
                else None,
                "tags": ";".join(tags),
            }
        )
    return pd.DataFrame(lines)

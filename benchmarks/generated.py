"""Generated tables, each with its own mix of columns and of effects on the target."""

import numpy as np
import pandas as pd

from benchmarks.tables import Table


def standardised(values):
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)


class Effects:
    """Each method draws one effect on the score, from a few of the columns."""

    def __init__(self, random, hidden, shown):
        self.random, self.hidden, self.shown = random, hidden, shown
        self.relevance = random.dirichlet(np.full(hidden.shape[1], random.uniform(0.3, 3))) + 1e-9

    def some(self, count):
        count, chances = min(count, len(self.relevance)), self.relevance / self.relevance.sum()
        return self.random.choice(len(chances), count, replace=False, p=chances)

    def line(self):
        chosen = self.hidden[:, self.some(8)]
        return chosen @ self.random.normal(size=chosen.shape[1])

    def curve(self):
        speed, shift = self.random.uniform(0.5, 3), self.random.uniform(0, 6)
        return np.sin(speed * self.hidden[:, self.some(1)[0]] + shift)

    def rule(self):
        chosen = self.hidden[:, self.some(self.random.integers(1, 4))]
        return (chosen > self.random.normal(-0.3, 0.6, chosen.shape[1])).all(axis=1) * 1.0

    def network(self):
        values = self.hidden[:, self.some(self.random.integers(2, 9))]
        for width in 8, 8, 1:
            weights = self.random.normal(size=(values.shape[1], width))
            values = np.tanh(standardised(values @ weights) + self.random.normal(size=width))
        return values[:, 0]

    def clusters(self):
        chosen = self.hidden[:, self.some(self.random.integers(2, 7))]
        centres = chosen[self.random.choice(len(chosen), 30)]
        nearest = ((chosen[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        return self.random.normal(size=len(centres))[nearest]

    def ratio(self):
        x, y = np.abs(self.shown[:, self.some(2)].T) + 1e-3
        return np.tanh(standardised(np.log(x / y)) + self.random.normal())

    def cross(self):
        levels = self.shown[:, self.some(2)].round(1).clip(-30, 300)
        cells = np.unique(levels, axis=0, return_inverse=True)[1].ravel()
        return self.random.normal(size=cells.max() + 1)[cells] * (np.bincount(cells) > 4)[cells]


def mixed(seed, large=False):
    """Draw a table of 400 to 5,000 rows, or of 25,000 to 40,000."""
    random = np.random.default_rng([seed, large])
    rows = int(np.exp(random.uniform(*np.log((25_000, 40_000) if large else (400, 5000)))))
    width, factors = int(np.exp(random.uniform(np.log(5), np.log(40)))), random.integers(1, 6)
    common = random.normal(size=(rows, factors)) @ random.normal(size=(factors, width))
    hidden = standardised(common * random.uniform(0, 1) + random.normal(size=(rows, width)))
    kinds = random.choice(4, width, p=random.dirichlet([2, 1.5, 1, 1]))
    shown, frame = hidden.copy(), pd.DataFrame(index=range(rows))
    for at, kind in enumerate(kinds):
        if kind in (1, 2):
            shown[:, at] = np.exp(hidden[:, at] * random.uniform(0.3, 1.5))
        if kind == 2:
            shown[:, at] = np.floor(shown[:, at] * random.uniform(0.5, 6))
        if kind == 3:
            edges = np.sort(random.normal(size=int(np.exp(random.uniform(0, np.log(rows / 30))))))
            shown[:, at] = codes = np.searchsorted(edges, hidden[:, at])
            hidden[:, at] = random.normal(size=len(edges) + 1)[codes]
        cells = pd.Series(shown[:, at])
        cells = cells.map("kind {:.0f} x".format) if kind == 3 else cells.round(4)
        frame[f"x{at}"] = cells.mask(random.random(rows) < 0.15 * (random.random() < 0.1))

    effects = Effects(random, hidden, shown)
    sorts = "line", "curve", "rule", "network", "clusters", "ratio", "cross"
    chances = random.dirichlet([1, 0.8, 0.8, 0.8, 0.4, 0.3, 0.3])
    outputs = random.choice([1, 1, 1, 3, 5])
    scores = np.zeros((rows, outputs))
    for score in scores.T:
        for sort in random.choice(sorts, random.integers(2, 12), p=chances):
            score += random.exponential() * standardised(getattr(effects, sort)())
    scores = standardised(scores) * np.exp(random.uniform(0, np.log(6)))
    name = f"mixed-{seed}{'-large' * large}"
    if outputs > 1:
        labels = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    elif random.random() < 0.4:
        return Table(
            name, "y", frame.assign(y=scores[:, 0] + random.normal(size=rows)), "regression"
        )
    else:
        noisy = scores[:, 0] + random.logistic(size=rows)
        labels = noisy > np.quantile(noisy, random.uniform(0.5, 0.92))
    return Table(name, "y", frame.assign(y=[f"class {label}" for label in labels]))


SHAPES_OF_RATIOS = {
    "straight": lambda logs, random: logs,
    "steps": lambda logs, random: np.sign(logs - random.normal(0, 0.5, logs.shape[1])),
    "waves": lambda logs, random: 1.4 * np.sin(2 * logs + random.uniform(0, 6, logs.shape[1])),
}


def of_ratios(shape, task, seed, rows=6000):
    """Return a table whose signal lies in 20 ratios among 40 columns, and those ratios.

    As in firms' accounts, all of a row's columns grow with its size.
    """
    random = np.random.default_rng(seed)
    columns = np.exp(random.normal(0, 0.7, (rows, 40)) + random.normal(size=(rows, 1)))
    above, below = np.array([random.choice(40, 2, replace=False) for _ in range(20)]).T
    ratios = columns[:, above] / columns[:, below]
    effects = SHAPES_OF_RATIOS[shape](standardised(np.log(ratios)), random)
    score = effects @ (random.choice([-1, 1], 20) * random.uniform(0.35, 1, 20))
    if task == "regression":
        target = score + random.normal(size=rows)
    else:
        target = (score + random.logistic(size=rows) > 0).astype(str)
    frame = pd.DataFrame(columns).add_prefix("x").assign(y=target)
    return Table(f"ratios-{shape}-{task}", "y", frame, task), pd.DataFrame(ratios)

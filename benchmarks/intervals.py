"""How often the 95% intervals of `tocsin evaluate` hold the truth, on synthetic scores.

    python benchmarks/intervals.py [RUNS]

Each world draws many test sets. The truth is the figure of all of them together.
"""

import sys

import numpy as np
import polars as pl
from scipy.stats import beta
from sklearn.metrics import roc_auc_score, roc_curve

from tocsin.assess.evaluation.bursts import clusters
from tocsin.assess.evaluation.curves import curves
from tocsin.assess.evaluation.intervals import share

HOSTS, HOURS, ATTACKS = 30, 24, 15
THRESHOLD, THREATS_AHEAD = 2.33, 3.2
# The parts of a score's variance that a burst, a host and an hour share, and whether hosts show.
WORLDS = {
    "independent, no hosts or times": (0, 0, 0, False),
    "independent": (0, 0, 0, True),
    "bursts": (0.7, 0, 0, True),
    "hosts": (0.1, 0.5, 0, True),
    "hours": (0.1, 0, 0.4, True),
    "bursts, no hosts or times": (0.7, 0, 0, False),
}


def test_set(random: np.random.Generator, world: tuple[float, float, float, bool]) -> pl.DataFrame:
    *parts, is_named = world
    cells = HOSTS * HOURS
    host = np.r_[np.arange(cells) % HOSTS, HOSTS + np.arange(ATTACKS)]
    hour = np.r_[np.arange(cells) // HOSTS, random.integers(HOURS, size=ATTACKS)]
    sizes = np.ceil(random.lognormal(np.where(host < HOSTS, 2, 3.5), 1)).astype(int)
    burst = np.repeat(np.arange(len(host)), sizes)
    is_threat = host[burst] >= HOSTS
    score = THREATS_AHEAD * is_threat + random.normal(size=len(burst)) * (1 - sum(parts)) ** 0.5
    for part, owner in zip(parts, (burst, host[burst], hour[burst]), strict=True):
        score += random.normal(size=owner.max() + 1)[owner] * part**0.5
    time = pl.Series(hour[burst] * 3600 + random.integers(3600, size=len(burst))) * 10**6
    return pl.DataFrame({"score": score, "is_threat": is_threat}).with_columns(
        truth=pl.col("is_threat").cast(pl.String),
        actor=pl.when(is_named).then(pl.Series(host[burst]).cast(pl.String)),
        time=pl.when(is_named).then(time).cast(pl.Datetime("us", "UTC")),
    )


def coverage(world: tuple[float, float, float, bool], runs: int) -> list[str]:
    random = np.random.default_rng(0)
    sets = [test_set(random, world) for _ in range(runs)]
    scores, is_threat = (
        pl.concat(s[name] for s in sets).to_numpy() for name in sets[0].columns[:2]
    )
    false_rates, true_rates, _ = roc_curve(is_threat, scores)
    rates = [(scores[among] > THRESHOLD).mean() for among in (~is_threat, is_threat)]
    truths = [*rates, roc_auc_score(is_threat, scores), np.interp(0.01, false_rates, true_rates)]
    held = []
    for table in sets:
        scores, is_threat = table["score"].to_numpy(), table["is_threat"].to_numpy()
        ways = clusters(table)
        shares = [
            share(ways, scores > THRESHOLD, ~is_threat),
            share(ways, scores > THRESHOLD, is_threat, are_attacks=True),
        ]
        ranking = curves(scores, is_threat, ways)
        at_one = next(p.recall for p in ranking.recall_at if p.false_alarm_rate == 0.01)
        ends = [(e.low, e.high) for e in (*shares, ranking.auroc, at_one)]
        for s in shares:  # as if records were independent
            low, high = beta.ppf(
                [0.025, 0.975], [s.count, s.count + 1], [s.of - s.count + 1, s.of - s.count]
            )
            ends.append((np.nan_to_num(low), np.nan_to_num(high, nan=1)))
        pairs = zip(ends, truths + rates, strict=True)
        held.append([low <= truth <= high for (low, high), truth in pairs])
    return [f"{part:.0%}" for part in np.mean(held, axis=0)]


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    print("World | False alarms | Recall | AUROC | Recall at 1% | Binomial: false alarms | Recall")
    for name, world in WORLDS.items():
        print(" | ".join([name, *coverage(world, runs)]), flush=True)


if __name__ == "__main__":
    main()

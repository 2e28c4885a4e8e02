"""Alert thresholds for a stated false-alarm rate, from the scores of held-out records."""

import math

import numpy as np
from numpy.typing import NDArray

# With fewer scores than this beyond a quantile, the quantile is mostly chance.
_STEADY_COUNT = 5
_TAIL_SHARE = 0.1
# At most this share of an unlabelled history is set aside as suspect.
_MOST_SUSPECTS = 0.03
# Top scores are suspect when there are this many times more of them than the tail explains.
_EXCESS = 20
_WEAKEST = 0.02
# The far end of few benign scores is where this many times the asked rate lies beyond.
_LEEWAY = 10
# By this factor a net overstates its odds on mail that is later than what it learned from.
_OVERCONFIDENCE = 20
# The share of records of new classes that should be unknown, and the least and the most of the
# rightly named ones that are given up for it, or are where no class could be left out.
_STRANGERS_FOUND, _NAMES_LOST, _NAMES_LOST_UNTRIED = 0.9, (0.05, 0.2), 0.1


def is_extrapolated(records: int, rate: float) -> bool:
    return rate * (records + 1) < _STEADY_COUNT


def benign_threshold(scores: NDArray[np.floating], rate: float) -> float:
    """The score that a share `rate` of records like these benign ones will exceed."""
    falling = np.sort(scores.astype(np.float64))[::-1]
    if not is_extrapolated(len(falling), rate):
        # A new score is equally likely to take each of the n + 1 places among these.
        return float(falling[int(rate * (len(falling) + 1)) - 1])
    # Too few records to see that far out: carry an exponential tail on from the last few.
    anchor = min(2 * _STEADY_COUNT, len(falling) - 1)
    scale = float(np.mean(falling[: max(anchor, 1)] - falling[anchor]))
    return float(falling[anchor] + scale * math.log((anchor + 1) / (rate * (len(falling) + 1))))


def trimmed_threshold(scores: NDArray[np.floating], rate: float) -> float:
    """The same for records without labels, of which the highest few may be attacks."""
    falling = np.sort(scores.astype(np.float64))[::-1]
    return benign_threshold(falling[_count_suspects(falling) :], rate)


def threshold_for_attacks(
    attacks: NDArray[np.floating], benign: NDArray[np.floating], rate: float
) -> float:
    """Halfway from the weakest attacks down to what benign records are seen to need.

    It caps a threshold that rests on records which may be attacks, or on extrapolation.
    """
    needed = trimmed_threshold(benign, min(max(rate, _STEADY_COUNT / len(benign)), 0.5))
    return max(needed, (float(np.quantile(attacks, _WEAKEST)) + needed) / 2)


def threshold_between(
    benign: NDArray[np.floating], threats: NDArray[np.floating], rate: float
) -> float:
    """A threshold on log-odds, from however few benign scores.

    A tail that is carried on from few scores may end anywhere. It is kept at even odds or
    more, but no further than halfway to the median threat from the benign scores' far end.
    """
    if len(benign) < 2:
        return float(np.max(benign, initial=0))
    limit = benign_threshold(benign, rate)
    if not is_extrapolated(len(benign), rate):
        return limit
    far_end = float(np.quantile(benign, max(1 - _LEEWAY * rate, 0.5), method="higher"))
    weak, median = np.quantile(threats, [0.25, 0.5]) if len(threats) else (0, 0)
    most = max(far_end, (far_end + median) / 2)
    # One odd benign record is not to hide over a quarter of the threats.
    return float(min(max(limit, 0), most, max(weak, np.sort(benign)[-2])))


def threshold_on_odds(benign: NDArray[np.floating], rate: float) -> float:
    """A threshold on log-odds whose benign tail is too ragged to carry on, as that of mail is.

    Benign records reach a likelihood ratio of 1 / rate at that rate at most (Markov's inequality).
    The few held-out scores raise this only where more of them pass it than one stray would explain.
    """
    if not is_extrapolated(len(benign), rate):
        return benign_threshold(benign, rate)
    passing = np.sort(benign)[::-1][int(rate * len(benign)) + 1 :]
    return float(np.max(passing, initial=math.log(_OVERCONFIDENCE / rate)))


def threshold_for_unknown(
    known: NDArray[np.floating], is_right: NDArray[np.bool_], strangers: NDArray[np.floating]
) -> float:
    """The anomaly that parts new records of known classes from those of other classes.

    A record that would get a wrong name loses nothing by being unknown, so it does not count.
    No tail is carried on from few records: it might end beyond every stranger.
    """
    named = known[is_right] if is_right.any() else known

    def losing(share: float) -> float:
        return float(np.quantile(named, 1 - share, method="higher"))

    if not len(strangers):
        return losing(_NAMES_LOST_UNTRIED)
    highest, lowest = map(losing, _NAMES_LOST)
    return float(np.clip(np.quantile(strangers, 1 - _STRANGERS_FOUND), lowest, highest))


def _count_suspects(falling: NDArray[np.float64]) -> int:
    """How many top scores lie far beyond an exponential tail fitted below them."""
    start, end = int(len(falling) * _TAIL_SHARE), int(len(falling) * _MOST_SUSPECTS)
    if end < 1 or falling[end] == falling[start]:
        return 0
    scale = (falling[end] - falling[start]) / math.log(start / end)
    expected = end * np.exp((falling[end] - falling[:end]) / scale)
    suspect = np.flatnonzero(np.arange(1, end + 1) > _EXCESS * expected)
    return int(suspect[-1]) + 1 if len(suspect) else 0

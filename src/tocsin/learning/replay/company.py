"""Which records of a case a verdict on the whole case speaks for."""

import numpy as np
from numpy.typing import NDArray

# A record is typical of its case if one in so many of the case's records lie near it.
_ONE_IN = 6
# Near is within so many times the distance at which the median record has that company, or else
# within this root mean square over the features. To excuse an attack costs more than a false alarm.
_NEAR = {False: (2, 0.1), True: (3, 0.3)}
_MOST_WITNESSES = 600


def is_typical(points: NDArray[np.float32], features: int, *, is_threat: bool) -> NDArray[np.bool_]:
    """[rows], from one case's [rows, axes]. In a case of under six, each has been looked at."""
    witnesses = points[:: -(-len(points) // _MOST_WITNESSES)].astype(np.float64)
    company, lengths = len(witnesses) // _ONE_IN, (witnesses**2).sum(1)
    reach = []
    for part in np.array_split(points.astype(np.float64), -(-len(points) // _MOST_WITNESSES)):
        squares = (part**2).sum(1, keepdims=True) - 2 * part @ witnesses.T + lengths
        reach.append(np.partition(squares, company)[:, company])
    distances = np.sqrt(np.concatenate(reach).clip(0) / features)
    times, least = _NEAR[is_threat]
    return np.asarray(distances <= max(times * np.median(distances), least))

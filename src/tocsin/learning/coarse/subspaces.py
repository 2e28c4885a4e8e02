"""IHEP's pre-estimated scores: clusters in random subspaces, after Carbonneau and others (2016)."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.cluster import DBSCAN, KMeans, MeanShift, estimate_bandwidth
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors

from tocsin.learning.coarse.bags import Bags, Floats, Indices, Points, some

SUBSPACES = 12
_AXES_SHARE, _LEAST_AXES, _MOST_AXES = 0.25, 3, 32
_ROWS_A_SIDE = 1000
_MEANS = 64
_SHIFT_SEEDS, _SHIFT_QUANTILE = 64, 0.05
_CORE_ROWS, _CORE_SHARE = 5, 0.9
_LEAST_RADIUS = 1e-3


def cluster_scores(points: Points, bags: Bags, seed: int, step_done: Callable[[], None]) -> Floats:
    """[rows]: the share of a row's cluster that has its own bag's label, over all clusterings.

    Only a sample is clustered. Every row is then assigned to a cluster, and counts in its shares.
    """
    random = np.random.default_rng(seed)
    varied = np.flatnonzero(np.ptp(points, axis=0) > 0)
    count = np.clip(round(len(varied) * _AXES_SHARE), _LEAST_AXES, _MOST_AXES)
    classes, shares = bags.category.max() + 1, np.zeros(len(points))
    clusterers = (_k_means, _mean_shift, _dbscan)
    for _ in range(SUBSPACES):
        subspace = points[:, random.permutation(varied)[:count] if len(varied) else [0]]
        sides = [some(side, _ROWS_A_SIDE, random) for side in (bags.clear, bags.marked)]
        sample = subspace[random.permutation(np.concatenate(sides))]
        for clusterer in clusterers:
            cluster = clusterer(sample, subspace, int(random.integers(1 << 31)))
            pair = cluster * classes + bags.category
            shares += np.bincount(pair)[pair] / np.bincount(cluster)[cluster]
        step_done()
    return shares / (SUBSPACES * len(clusterers))


def _k_means(sample: Points, rows: Points, seed: int) -> Indices:
    with warnings.catch_warnings():  # flows repeat, so there may be fewer points than means
        warnings.simplefilter("ignore", ConvergenceWarning)
        means = KMeans(min(_MEANS, len(sample)), random_state=seed).fit(sample)
    return np.asarray(means.predict(rows), np.int64)


def _mean_shift(sample: Points, rows: Points, seed: int) -> Indices:
    width = estimate_bandwidth(sample, quantile=_SHIFT_QUANTILE, n_samples=500, random_state=seed)
    shift = MeanShift(bandwidth=max(width, _LEAST_RADIUS), seeds=sample[:_SHIFT_SEEDS], max_iter=20)
    return np.asarray(pairwise_distances_argmin(rows, shift.fit(sample).cluster_centers_), np.int64)


def _dbscan(sample: Points, rows: Points, seed: int) -> Indices:
    """A row joins the cluster of a core point within reach. Those with none make up cluster 0."""
    least = min(_CORE_ROWS, len(sample))
    reach = NearestNeighbors().fit(sample).kneighbors(sample, least)[0][:, -1]
    radius = float(np.quantile(reach, _CORE_SHARE)) + _LEAST_RADIUS
    found = DBSCAN(radius, min_samples=least).fit(sample)
    core, distance = pairwise_distances_argmin_min(rows, found.components_)
    return np.where(distance <= radius, found.labels_[found.core_sample_indices_][core] + 1, 0)

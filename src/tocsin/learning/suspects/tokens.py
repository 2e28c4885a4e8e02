"""Each class's chance for messages, by linear models that saw neither a message nor a copy."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.preprocessing import normalize

from tocsin.learning.suspects.labels import Chances
from tocsin.learning.suspects.space import Places

_FOLDS = 5


def chances_by_tokens(
    tokens: NDArray[np.int32], classes: Places, count: int, random: np.random.Generator
) -> Chances:
    """[rows, count]. Every token counts alike, so a few trigger words weigh little in a message."""
    rows, places = np.nonzero(tokens > 0)
    columns = np.unique(tokens[rows, places], return_inverse=True)[1]
    shape = (len(tokens), columns.max(initial=0) + 1)
    bags = normalize(csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape))
    _, points = np.unique(bags @ random.random(shape[1]), return_inverse=True)
    folds = random.integers(_FOLDS, size=len(tokens))[points]
    margins = np.zeros((len(tokens), count))
    for fold in np.unique(folds):
        is_out = folds == fold
        if len(seen := np.unique(classes[~is_out])) > 1:
            ridge = RidgeClassifier(solver="lsqr", tol=1e-2).fit(bags[~is_out], classes[~is_out])
            found = ridge.decision_function(bags[is_out]).reshape(is_out.sum(), -1)
            margins[np.ix_(is_out, seen[-found.shape[1] :])] = found
    chances, scale = np.zeros(margins.shape, np.float32), LogisticRegression(C=100)
    chances[:, np.unique(classes)] = scale.fit(margins, classes).predict_proba(margins)
    return chances

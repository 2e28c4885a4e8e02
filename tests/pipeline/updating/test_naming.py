from collections import Counter
from types import SimpleNamespace

import pytest

from tocsin.pipeline.updating.naming import Naming


@pytest.mark.parametrize(
    ("classes", "labels", "added"),
    [
        (("normal", "scan"), ["0", "1"], ()),
        (("normal", "scan"), ["False", "TRUE", "Malicious"], ()),
        (("normal", "scan"), ["0", "flood"], ("flood",)),
        (("0", "2"), ["0", "1"], ("1",)),
    ],
)
def test_a_label_that_only_says_threat_is_no_new_class(classes, labels, added):
    manifest = SimpleNamespace(classes=classes, benign=(True, False))
    assert Naming.extending(manifest, Counter(labels), ()).classes == classes + added

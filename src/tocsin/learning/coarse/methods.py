"""The ways to learn from bags that `--method` names."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from tocsin.records.errors import InputError


class BagMethod(NamedTuple):
    """One way to learn from bags.

    Attributes:
        start: Where rows get their scores: from the search, from clusters, or all 1.
        updates: Whether the net's predictions then move those scores.
        net: The table net's method. Payloads have only one net.
    """

    start: Literal["search", "clusters", "labels"]
    updates: bool
    net: str


BY_NAME: Mapping[str, BagMethod] = {
    "default": BagMethod("search", updates=False, net="default"),
    "mlp": BagMethod("search", updates=False, net="mlp"),
    "ihep": BagMethod("clusters", updates=True, net="mlp"),
    # IHEP's ablations.
    "mil": BagMethod("labels", updates=False, net="mlp"),
    "mil-clusters": BagMethod("clusters", updates=False, net="mlp"),
    "mil-update": BagMethod("labels", updates=True, net="mlp"),
}


def named(method: str) -> BagMethod:
    if method not in BY_NAME:
        raise InputError(
            f"there is no method {method!r} for windows and bags; there is {', '.join(BY_NAME)}"
        )
    return BY_NAME[method]

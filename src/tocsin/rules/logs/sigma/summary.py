"""Which of the user's rules ran, and why the others did not."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from tocsin.records import wording
from tocsin.rules.logs.sigma.rule import Correlation, Rule, RuleSet

_MOST_LISTED = 10


def what_ran(
    given: RuleSet,
    bundled: Sequence[Rule],
    fitted: Collection[Rule],
    lacking: Mapping[Rule, Sequence[str]],
    unfed: Sequence[Correlation],
) -> Iterator[str]:
    """`lacking` has the fields that a rule needed, and `unfed` correlations got no events."""
    unfitted = [rule for rule in given.rules if rule not in fitted]
    runnable = len(given.rules) + len(given.correlations)
    if total := runnable + sum(map(len, given.unsupported.values())) + len(given.faults):
        ran = runnable - len(unfitted) - len(unfed)
        yield f"Ran {ran:,} of the {wording.count(total, 'Sigma rule')} given."
    for why, titles in given.unsupported.items():
        yield f"Sigma rules not run, because of {why}: {_listing(titles)}."
    if wanting := [rule for rule in unfitted if rule in lacking]:
        titles = [f"{rule.heading.title} ({wording.listing(lacking[rule])})" for rule in wanting]
        yield f"Sigma rules not run, because the input lacks their fields: {_listing(titles)}."
    if foreign := [rule for rule in unfitted if rule not in lacking]:
        titles = [f"{rule.heading.title} ({rule.source})" for rule in foreign]
        if len(titles) > _MOST_LISTED:
            sources = Counter(str(rule.source) for rule in foreign).most_common()
            titles = [f"{count:,} for {source}" for source, count in sources]
        yield f"Sigma rules that fit no input: {', '.join(titles)}."
    if titles := [correlation.heading.title for correlation in unfed]:
        yield f"Sigma correlations whose rules fit no input: {_listing(titles)}."
    rules = [*given.rules, *bundled]
    if idle := [one.title for one in given.filters if not any(map(one.applies_to, rules))]:
        yield f"Sigma filters that applied to no rule: {_listing(idle)}."


def _listing(titles: Sequence[str]) -> str:
    return wording.listing(titles, _MOST_LISTED)

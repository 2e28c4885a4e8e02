"""What a judge may consult once the stream has been read."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from tocsin.records import wording
from tocsin.rules.episode import Episode, read_episode
from tocsin.rules.home import HomeNet
from tocsin.rules.names import Names, keys_of
from tocsin.rules.observed import Array
from tocsin.rules.tracker import Episodes, Tracker, Watch

# Fewer hosts than this do not make a usual value.
_LEAST_OTHERS = 3


class Scene:
    """The suspect episodes of every watch, and the rest of the input to compare them with.

    Attributes:
        seconds: From the first flow of the input to the last.
        dropped: How many suspects there was no room for.
    """

    def __init__(
        self, trackers: Mapping[Watch, Tracker], names: Names, home: HomeNet, seconds: float
    ) -> None:
        self.seconds = seconds
        self.is_inside = cache(home.contains)
        self._trackers, self._names = trackers, names
        self._census = cache(lambda watch: trackers[watch].census())
        self._usual: dict[tuple[Watch, str], float | None] = {}
        found = {watch: tracker.suspects() for watch, tracker in trackers.items()}
        self._suspects = {watch: suspects for watch, (suspects, _) in found.items()}
        self.dropped = sum(dropped for _, dropped in found.values())

    def suspects(self, watch: Watch) -> list[Episode]:
        return self._read(self._suspects[watch])

    def measured(self, watch: Watch, measure: Callable[[Episodes], Array]) -> Array:
        """A vectorised measure of the suspects, in the order of `suspects`."""
        with np.errstate(all="ignore"):
            return measure(self._suspects[watch])

    def search(self, watch: Watch, wanted: Callable[[Episodes], Array]) -> list[Episode]:
        """Episodes still followed, suspect or not. `wanted` sees only their first samples."""
        census = self._census(watch)
        return self._read(self._trackers[watch].with_samples(census.totals[wanted(census)]))

    def is_outbound(self, episode: Episode) -> bool:
        return self.is_inside(episode.actor) and not self.is_inside(episode.target)

    def usually(
        self,
        watch: Watch,
        total: str,
        threshold: str,
        show: Callable[[float], str] = wording.number,
    ) -> str:
        """The end of a reason: a total's median among unsuspected hosts, or else the threshold."""
        if (watch, total) not in self._usual:
            totals, firsts = self._census(watch)
            is_other = ~np.isin(firsts["src"], self._suspects[watch].samples["src"][:, 0])
            is_known = len(np.unique(firsts["src"][is_other])) >= _LEAST_OTHERS
            median = np.quantile(totals[total][is_other], 0.5, method="lower") if is_known else None
            self._usual[watch, total] = median
        usual = self._usual[watch, total]
        return f"the threshold is {threshold}" if usual is None else f"usually {show(usual)}"

    def _read(self, episodes: Episodes) -> list[Episode]:
        if not len(episodes.totals):
            return []
        names = self._names.texts(keys_of(episodes.samples))
        return [read_episode(*pair, names) for pair in zip(*episodes, strict=True)]

"""Every kind of record, by name."""

from collections.abc import Mapping

from tocsin.features.events import Events
from tocsin.features.flows import Flows
from tocsin.features.kind import Kind

KINDS: Mapping[str, Kind] = {kind.name: kind for kind in (Flows(), Events())}

"""Every kind of record, by name."""

from collections.abc import Mapping

from tocsin.features.events import Events
from tocsin.features.files.kind import Files
from tocsin.features.flows import Flows
from tocsin.features.kind import Kind
from tocsin.features.mail.kind import Mail

_ALL: tuple[Kind, ...] = (Flows(), Events(), Files(), Mail())
KINDS: Mapping[str, Kind] = {kind.name: kind for kind in _ALL}

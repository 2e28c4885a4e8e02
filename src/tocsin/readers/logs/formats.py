"""The structured formats, by the name of their layout."""

from tocsin.readers.logs.cloudtrail import CloudTrail
from tocsin.readers.logs.entra import Entra
from tocsin.readers.logs.okta import Okta
from tocsin.readers.logs.structured import Format, JsonFormat
from tocsin.readers.logs.windows_events import WindowsEvents

JSON_FORMATS: tuple[type[JsonFormat], ...] = (CloudTrail, Okta, Entra)
FORMATS: dict[str, type[Format]] = {form.name: form for form in JSON_FORMATS}
FORMATS[WindowsEvents.name] = WindowsEvents

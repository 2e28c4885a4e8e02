"""What sort of thing each of a case's subjects is, for formats that ask."""

import ipaddress
from contextlib import suppress
from enum import Enum, auto

from tocsin.alerts.cases import Case
from tocsin.records import events, files, mail
from tocsin.records.evidence import Role


class Sort(Enum):
    ADDRESS = auto()
    HOST = auto()
    USER = auto()
    MAIL_ADDRESS = auto()
    FILE = auto()
    # A model's entity may be a user, a machine or whatever `--entity` named.
    ENTITY = auto()


def sort_of(subject: str, case: Case) -> Sort:
    case = next((part for part in case.parts if subject in part.subjects), case)
    if case.kind == files.KIND:
        return Sort.FILE
    roles = {finding.roles.get(subject) for finding in case.timeline}
    if Role.USER in roles:
        return Sort.USER
    with suppress(ValueError):
        ipaddress.ip_address(subject)
        return Sort.ADDRESS
    if case.kind == mail.KIND:
        return Sort.MAIL_ADDRESS if "@" in subject else Sort.ENTITY
    return Sort.ENTITY if case.kind == events.KIND and Role.HOST not in roles else Sort.HOST

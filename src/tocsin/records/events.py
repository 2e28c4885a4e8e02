"""The one schema of log events. A null is a value that the event does not have."""

import polars as pl

from tocsin.records.batch import TIME

KIND = "events"

OUTCOME = pl.Enum(["success", "failure"])
# An attempt to prove who one is, which a person at a keyboard or a guessing tool made once.
LOGON = "logon"

# `entity` is whose event it is: the column that `--entity` names, or else `user`, `origin` or
# `host`, whichever the event has first. Without a time, events are in the order of their file.
IDENTITY = pl.Schema({"time": TIME, "entity": pl.String()})

# What happened. No value holds an id, a process number, a client port or a time.
COMMON = pl.Schema(
    {
        "host": pl.String(),  # the machine, account or tenant on which it happened
        "program": pl.String(),  # sshd, a Windows provider, ec2.amazonaws.com
        "action": pl.String(),  # a message's template, an event id's name, an API call, GET
        "user": pl.String(),  # who acted, or as whom somebody tried to log on
        "origin": pl.String(),  # the address or machine that it came from
        "target_user": pl.String(),  # the account that was acted on or switched to
        "object": pl.String(),  # the command, path, service, group or resource
        "method": pl.String(),  # password, publickey, NTLM
        "channel": pl.String(),  # the logon type, application or terminal
        "agent": pl.String(),  # the client's software
        "place": pl.String(),  # the country or cloud region
        "status": pl.String(),  # the log's own result: 404, AccessDenied
        "outcome": OUTCOME,
    }
)

# For the reader of a case and for rules. These never become features.
DETAILS = pl.Schema(
    {
        "category": pl.String(),  # `LOGON`, on exactly one event of each attempt
        "repeats": pl.Int32(),  # how many events the record stands for; 1 if there is no column
        "line": pl.Int64(),  # in `source`, from 1, where the record begins
        "message": pl.String(),  # the record's own text, without its header
        "fields": pl.String(),  # a structured record's own fields, as one JSON object
    }
)

SCHEMA = pl.Schema({**IDENTITY, **COMMON, **DETAILS})

# The names of the layouts for which rules are written.
SYSLOG, JOURNAL, ACCESS_LOG, TEXT_LOG = "syslog", "journald log", "web access log", "text log"
WINDOWS, CLOUDTRAIL = "Windows event log", "CloudTrail log"
OKTA, ENTRA = "Okta system log", "Entra sign-in log"
# These hold the same messages.
SYSTEM_LOGS = frozenset({SYSLOG, JOURNAL})

# All that `fields` has in an access log, under the names of the W3C's extended log format.
REQUEST_FIELDS = (
    *("c-ip", "cs-host", "cs-username", "cs-method", "cs-uri", "cs-uri-stem", "cs-uri-query"),
    *("sc-status", "sc-bytes", "cs-referer", "cs-user-agent"),
)

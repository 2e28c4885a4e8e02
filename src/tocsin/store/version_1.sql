-- Times are microseconds since 1970 in UTC.

CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    command TEXT NOT NULL,
    started INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    added INTEGER NOT NULL DEFAULT 0,
    changed INTEGER NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT '[]'
);

-- What the queue lists. It is all worked out from the document, the entries and the suppressions.
CREATE TABLE cases (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL DEFAULT 'open',
    severity INTEGER NOT NULL DEFAULT 0,
    kind TEXT NOT NULL DEFAULT '',
    place BLOB NOT NULL DEFAULT x'',
    start INTEGER,
    end INTEGER,
    day INTEGER,
    over_budget INTEGER NOT NULL DEFAULT 0,
    line TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX cases_by_place ON cases (place, status, severity, kind, start, end, over_budget);
CREATE INDEX cases_by_start ON cases (start, status, severity, kind, end, over_budget);
CREATE INDEX cases_by_status ON cases (status, severity, kind, day, start, end, over_budget);

-- `stream` stored it last, as `given_id`. `is_mixed` says that others have added to it.
CREATE TABLE documents (
    number INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE,
    run INTEGER REFERENCES runs,
    first_stored INTEGER NOT NULL,
    last_stored INTEGER NOT NULL,
    stream TEXT,
    given_id TEXT,
    is_mixed INTEGER NOT NULL DEFAULT 0,
    is_withdrawn INTEGER NOT NULL DEFAULT 0,
    document TEXT NOT NULL
);
CREATE INDEX documents_by_stream ON documents (stream, given_id) WHERE stream IS NOT NULL;

CREATE TABLE former_ids (
    id TEXT PRIMARY KEY,
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX former_ids_by_case ON former_ids (number);

-- By these a case is known again.
CREATE TABLE strands (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    key TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    witnesses TEXT NOT NULL,
    PRIMARY KEY (number, key, start, end, witnesses)
) WITHOUT ROWID;
CREATE INDEX strands_by_key ON strands (key, end);

CREATE TABLE names (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    address BLOB,
    PRIMARY KEY (number, role, name)
) WITHOUT ROWID;
CREATE INDEX names_by_name ON names (role, name);
CREATE INDEX names_by_address ON names (address) WHERE address IS NOT NULL;

-- Its rowid is a case's number.
CREATE VIRTUAL TABLE words USING fts5 (text, columnsize = 0);

CREATE TABLE records (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    key TEXT NOT NULL,
    step TEXT NOT NULL,
    time INTEGER,
    document TEXT NOT NULL,
    UNIQUE (number, key)
);

-- Verdicts and notes. `judged` is the case as it stood when the verdict was given.
CREATE TABLE entries (
    entry INTEGER PRIMARY KEY,
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    time INTEGER NOT NULL,
    what TEXT NOT NULL,
    text TEXT NOT NULL,
    author TEXT,
    judged TEXT,
    is_undone INTEGER NOT NULL DEFAULT 0,
    UNIQUE (number, time, what, text)
);

-- `origin` is the allow-list file that it came from, if any.
CREATE TABLE suppressions (
    suppression INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    reason TEXT NOT NULL,
    expires INTEGER,
    created INTEGER NOT NULL,
    author TEXT,
    origin TEXT,
    is_applied INTEGER NOT NULL
);

CREATE TABLE covered (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    suppression INTEGER NOT NULL REFERENCES suppressions ON DELETE CASCADE,
    findings INTEGER NOT NULL,
    PRIMARY KEY (number, suppression)
) WITHOUT ROWID;
CREATE INDEX covered_by_suppression ON covered (suppression, findings);

CREATE TABLE doubts (
    id TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    doubt REAL NOT NULL,
    score REAL NOT NULL,
    threshold REAL,
    label TEXT,
    threat TEXT,
    is_threat INTEGER,
    record TEXT NOT NULL,
    version TEXT NOT NULL,
    lot REAL,
    is_skipped INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE checkpoints (stream TEXT PRIMARY KEY, state BLOB NOT NULL);

CREATE TABLE home_networks (network TEXT PRIMARY KEY) WITHOUT ROWID;

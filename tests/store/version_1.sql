-- A synthetic store as version 1 wrote it. It never changes.
PRAGMA application_id = 1416586099;
PRAGMA user_version = 1;
BEGIN;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    command TEXT NOT NULL,
    started INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    added INTEGER NOT NULL DEFAULT 0,
    changed INTEGER NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT '[]'
);
INSERT INTO runs VALUES (1, 'watch', 1799069071704854, 1799069071711824, 2, 0, '["2 cases."]');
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
INSERT INTO cases VALUES (1, '4ecbb8e91511', 'true', 3, 'incident', X'8000000000000000401FFFFFFFFFFFFF3FF7FFFFFFFFFFFF400FFFFFFFFFFFFF80000000000000003FF7FFFFFFFFFFFF346563626238653931353131', 1772539200000000, 1772539560000000, 20515, 0, '{"title":"10.0.0.5 called 203.0.113.9; failed 40 times as admin","records":824,"succeeded":null,"subjects":["10.0.0.5","admin","web","203.0.113.9"],"gist":"6eeaf69405c42002","is_back":false}');
INSERT INTO cases VALUES (2, '86c1932f3e9c', 'suppressed', 2, 'files', X'BFF0000000000000401FFFFFFFFFFFFF3FFFFFFFFFFFFFFF8000000000000000BFF00000000000003FFFFFFFFFFFFFFF383663313933326633653963', NULL, NULL, NULL, 0, '{"title":"bin/tool looks like worm","records":1,"succeeded":null,"subjects":["bin/tool"],"gist":"ff477e40eeee3016","is_back":false}');
CREATE INDEX cases_by_place ON cases (place, status, severity, kind, start, end, over_budget);
CREATE INDEX cases_by_start ON cases (start, status, severity, kind, end, over_budget);
CREATE INDEX cases_by_status ON cases (status, severity, kind, day, start, end, over_budget);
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
INSERT INTO documents VALUES (1, 1, 1799069071710206, 1799069071710206, 'watch', '4ecbb8e91511', 0, 0, '{"parts":[{"kind":"flows","timeline":[{"behaviour":"beacon","actor":"10.0.0.5","action":"called 203.0.113.9","targets":["203.0.113.9"],"start":1772539200000000,"end":1772539260000000,"records":412,"severity":"MEDIUM","strength":1.0,"succeeded":null,"reasons":["412 ports in a minute; usually 3"],"pointers":[["conn.log",7,null],["conn.log",8,null]],"techniques":["T1046"],"threat":null,"scope":{"src_ip":["10.0.0.5"],"dst_ip":["203.0.113.9"],"protocol":[6],"dst_port":[443]},"roles":[],"exhibit":null,"log":""}],"priority":null},{"kind":"events","timeline":[{"behaviour":"password_guessing","actor":"10.0.0.5","action":"failed 40 times as admin","targets":["admin","web"],"start":1772539500000000,"end":1772539560000000,"records":412,"severity":"HIGH","strength":1.0,"succeeded":null,"reasons":["412 ports in a minute; usually 3"],"pointers":[["auth.log",0,1]],"techniques":["T1046"],"threat":null,"scope":{"origin":["10.0.0.5"]},"roles":[["10.0.0.5","HOST"],["web","HOST"],["admin","USER"]],"exhibit":null,"log":""}],"priority":null}],"priority":null}');
INSERT INTO documents VALUES (2, 1, 1799069071710206, 1799069071710206, 'watch', '86c1932f3e9c', 0, 0, '{"parts":[{"kind":"files","timeline":[{"behaviour":"learned_threat","actor":"bin/tool","action":"looks like worm","targets":[],"start":null,"end":null,"records":1,"severity":"MEDIUM","strength":1.0,"succeeded":null,"reasons":["412 ports in a minute; usually 3"],"pointers":[["bin/tool",0,null]],"techniques":["T1046"],"threat":"worm","scope":{},"roles":[],"exhibit":{"sha256":"abababababababababababababababababababababababababababababababab","size":20,"name":null,"plot":"AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8gISIjJCUmJygpKissLS4vMDEyMzQ1Njc4OTo7PD0+P0BBQkNERUZHSElKS0xNTk9QUVJTVFVWV1hZWltcXV5fYGFiY2RlZmdoaWprbG1ub3BxcnN0dXZ3eHl6e3x9fn+AgYKDhIWGh4iJiouMjY6PkJGSk5SVlpeYmZqbnJ2en6ChoqOkpaanqKmqq6ytrq+wsbKztLW2t7i5uru8vb6/wMHCw8TFxsfIycrLzM3Oz9DR0tPU1dbX2Nna29zd3t/g4eLj5OXm5+jp6uvs7e7v8PHy8/T19vf4+fr7/P3+/w==","width":32,"ranges":[[0,9,0.5,null],[9,20,null,"rule"]],"nearest":[["abababababababababababababababababababababababababababababababab","worm",1.0]]},"log":""}],"priority":null}],"priority":null}');
CREATE INDEX documents_by_stream ON documents (stream, given_id) WHERE stream IS NOT NULL;
CREATE TABLE former_ids (
    id TEXT PRIMARY KEY,
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX former_ids_by_case ON former_ids (number);
CREATE TABLE strands (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    key TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    witnesses TEXT NOT NULL,
    PRIMARY KEY (number, key, start, end, witnesses)
) WITHOUT ROWID;
INSERT INTO strands VALUES (1, 'b4dfe36b88ed4cd8', 1772539200000000, 1772539260000000, '');
INSERT INTO strands VALUES (1, 'b9e957908b696074', 1772539500000000, 1772539560000000, '');
INSERT INTO strands VALUES (2, 'e2bd0bcf2188d034', 0, 0, '');
CREATE INDEX strands_by_key ON strands (key, end);
CREATE TABLE names (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    address BLOB,
    PRIMARY KEY (number, role, name)
) WITHOUT ROWID;
INSERT INTO names VALUES (1, 'behaviour', 'beacon', NULL);
INSERT INTO names VALUES (1, 'behaviour', 'passwordguessing', NULL);
INSERT INTO names VALUES (1, 'port', '443', NULL);
INSERT INTO names VALUES (1, 'subject', '10.0.0.5', X'040A000005');
INSERT INTO names VALUES (1, 'subject', '203.0.113.9', X'04CB007109');
INSERT INTO names VALUES (1, 'subject', 'admin', NULL);
INSERT INTO names VALUES (1, 'subject', 'web', NULL);
INSERT INTO names VALUES (2, 'behaviour', 'learnedthreat', NULL);
INSERT INTO names VALUES (2, 'behaviour', 'worm', NULL);
INSERT INTO names VALUES (2, 'subject', 'abababababababababababababababababababababababababababababababab', NULL);
INSERT INTO names VALUES (2, 'subject', 'bin/tool', NULL);
CREATE INDEX names_by_name ON names (role, name);
CREATE INDEX names_by_address ON names (address) WHERE address IS NOT NULL;
CREATE VIRTUAL TABLE words USING fts5 (text, columnsize = 0);
INSERT INTO words (rowid, text) VALUES (1, '10.0.0.5
admin
web
203.0.113.9
called 203.0.113.9
beacon
T1046
failed 40 times as admin
password_guessing
412 ports in a minute; usually 3');
INSERT INTO words (rowid, text) VALUES (2, 'bin/tool
looks like worm
learned_threat
T1046
412 ports in a minute; usually 3');
CREATE TABLE records (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    key TEXT NOT NULL,
    step TEXT NOT NULL,
    time INTEGER,
    document TEXT NOT NULL,
    UNIQUE (number, key)
);
INSERT INTO records VALUES (1, 'f35abef758978ebc.1', '58691feb2ea1e33f', 1772539200000000, '{"layout":{"name":"Zeek conn log","kind":"flows","conventions":{},"passengers":[],"is_plain":false,"is_for_rules":false},"source":"conn.log","record":0,"line":null,"time":1772539200000000,"fields":{"src_port":50000,"src_ip":"10.0.0.5","dst_ip":"203.0.113.9","protocol":6,"dst_port":443},"context":{},"text":null}');
INSERT INTO records VALUES (1, '66c26993e40979cc.1', '58691feb2ea1e33f', 1772539201000000, '{"layout":{"name":"Zeek conn log","kind":"flows","conventions":{},"passengers":[],"is_plain":false,"is_for_rules":false},"source":"conn.log","record":1,"line":null,"time":1772539201000000,"fields":{"src_port":50001,"src_ip":"10.0.0.5","dst_ip":"203.0.113.9","protocol":6,"dst_port":443},"context":{},"text":null}');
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
INSERT INTO entries VALUES (1, 1, 1799069071717480, 'true', 'seen', 'analyst', '{"parts":[{"kind":"flows","timeline":[{"behaviour":"beacon","actor":"10.0.0.5","action":"called 203.0.113.9","targets":["203.0.113.9"],"start":1772539200000000,"end":1772539260000000,"records":412,"severity":"MEDIUM","strength":1.0,"succeeded":null,"reasons":["412 ports in a minute; usually 3"],"pointers":[["conn.log",7,null],["conn.log",8,null]],"techniques":["T1046"],"threat":null,"scope":{"src_ip":["10.0.0.5"],"dst_ip":["203.0.113.9"],"protocol":[6],"dst_port":[443]},"roles":[],"exhibit":null,"log":""}],"priority":null},{"kind":"events","timeline":[{"behaviour":"password_guessing","actor":"10.0.0.5","action":"failed 40 times as admin","targets":["admin","web"],"start":1772539500000000,"end":1772539560000000,"records":412,"severity":"HIGH","strength":1.0,"succeeded":null,"reasons":["412 ports in a minute; usually 3"],"pointers":[["auth.log",0,1]],"techniques":["T1046"],"threat":null,"scope":{"origin":["10.0.0.5"]},"roles":[["10.0.0.5","HOST"],["web","HOST"],["admin","USER"]],"exhibit":null,"log":""}],"priority":null}],"priority":null}', 0);
INSERT INTO entries VALUES (2, 1, 1799069071728883, 'note', 'told', NULL, NULL, 0);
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
INSERT INTO suppressions VALUES (1, '{"behaviour":"worm"}', 'a drill', 32472144000000000, 1799069071745023, NULL, NULL, 1);
CREATE TABLE covered (
    number INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
    suppression INTEGER NOT NULL REFERENCES suppressions ON DELETE CASCADE,
    findings INTEGER NOT NULL,
    PRIMARY KEY (number, suppression)
) WITHOUT ROWID;
INSERT INTO covered VALUES (2, 1, 1);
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
INSERT INTO doubts (version, id, model, doubt, score, threshold, label, threat, is_threat, record) VALUES ('', '0123456789ab', 'model', 0.5, 2.5, 2.0, NULL, NULL, 0, '{"layout":{"name":"Zeek conn log","kind":"flows","conventions":{},"passengers":[],"is_plain":false,"is_for_rules":false},"source":"conn.log","record":0,"line":null,"time":1772539200000000,"fields":{"src_port":50000,"src_ip":"10.0.0.5","dst_ip":"203.0.113.9","protocol":6,"dst_port":443},"context":{},"text":null}');
CREATE TABLE checkpoints (stream TEXT PRIMARY KEY, state BLOB NOT NULL);
INSERT INTO checkpoints VALUES ('watch', X'7374617465');
CREATE TABLE home_networks (network TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO home_networks VALUES ('198.51.100.0/24');
COMMIT;

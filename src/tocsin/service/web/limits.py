"""What the server refuses to go past."""

# Bytes of a body. The first is only a default, and also holds for a body once it is unpacked.
RAW_BYTES = 32 << 20
ROWS_BYTES = 8 << 20
OTHER_BYTES = 64 << 10
BODY_SECONDS = 60

REQUEST_RECORDS = 100_000
REQUEST_CELLS = 1 << 22
EXPLAINED_ALERTS = 100

CONNECTIONS = 256
# Requests that are sending records or having them scored.
SCORING_REQUESTS = 4
STREAMS = 8
# A stream that has been idle for this long gives its place to a new one, if there is no other.
STREAM_IDLE_SECONDS = 24 * 3600

SESSIONS = 256
SESSION_SECONDS = 30 * 24 * 3600
LINK_SECONDS = 600

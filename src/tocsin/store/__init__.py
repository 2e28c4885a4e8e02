"""Cases, verdicts and suppressions, kept in SQLite."""

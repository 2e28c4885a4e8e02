"""Learning what is usual in logs, from their events in order."""

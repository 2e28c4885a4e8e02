"""Files that are still being written, read a piece at a time by the ordinary readers.

    steps -> inputs -> logs, captures -> turns

Nothing here touches the file system, so the same steps always give the same records.
"""

"""The one table reader: delimited text, JSON Lines, Parquet and frames in memory."""

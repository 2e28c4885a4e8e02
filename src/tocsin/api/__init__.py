"""The Python API. Each function takes paths or polars, pandas and Arrow tables, or a list."""

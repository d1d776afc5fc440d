"""Times colfs against DuckDB, Polars and ClickHouse, and against its own targets."""

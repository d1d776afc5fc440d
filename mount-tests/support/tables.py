"""Small sources, and colfs's text as Python values."""

import json

import pyarrow as pa
import pyarrow.parquet as pq


def write(path, columns, **settings):
    """Saves a table, or a dict of columns, as Parquet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **settings)
    return path


def lines(text):
    return text.split("\n")[:-1]


def records(text):
    return [json.loads(line) for line in lines(text)]


def rows(text):
    """TSV as a dict for each row."""
    header, *rest = (line.split("\t") for line in lines(text))
    return [dict(zip(header, cells, strict=True)) for cells in rest]


def pairs(text):
    return dict(line.split("\t") for line in lines(text))

"""Pages that no current writer makes, put together byte by byte."""

import gzip

import pyarrow as pa
import pytest

from support import footers as f
from support.footers import Footer
from support.tables import records, write

PLAIN, RLE, GZIP = 0, 3, 2
RECORDS = [[1, 2, 3], [], [4, 5, 6, 7, 8, 9], [10], [11, 12]]
# Repetition level, definition level and value.
ENTRIES = [(min(n, 1), int(item is not None), item) for items in RECORDS for n, item in enumerate(items or [None])]


def streams(entries):
    """Both kinds of level, as runs of one, and the values."""
    rep, defined = (b"".join(bytes([2, entry[kind]]) for entry in entries) for kind in (0, 1))
    return rep, defined, b"".join(value.to_bytes(4, "little") for _, _, value in entries if value)


def version_1_page(entries):
    rep, defined, values = streams(entries)
    body = b"".join(len(levels).to_bytes(4, "little") + levels for levels in (rep, defined)) + values
    return f.written({1: 0, 2: len(body), 3: len(body), 5: {1: len(entries), 2: PLAIN, 3: RLE, 4: RLE}})[1] + body


def with_pages(path, pages):
    """The footer of a list column that has these pages."""
    field = pa.field("x", pa.list_(pa.field("element", pa.int32(), nullable=False)), nullable=False)
    table = pa.table({"x": RECORDS}, pa.schema([field]))
    footer = Footer(write(path, table, compression="none", use_dictionary=False, write_page_index=False))
    footer.pages = b"PAR1" + b"".join(pages)
    footer.chunk()[f.CHUNK_BYTES] = len(footer.pages) - 4
    return footer


def check(cat, path):
    assert records(cat(path, "records/all.jsonl")) == [{"x": items} for items in RECORDS]
    for number, items in enumerate(RECORDS, 1):
        assert records(cat(path, f"rows/{number}/records/all.jsonl")) == [{"x": items}]


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_records_span_pages_and_pages_may_be_empty(tmp_path, cat, size):
    pages = [version_1_page(ENTRIES[start : start + size]) for start in range(0, len(ENTRIES), size)]
    with with_pages(tmp_path / "t.parquet", [pages[0], version_1_page([]), *pages[1:]]) as footer:
        pass
    check(cat, footer.path)


def test_an_offset_index_does_not_cut_a_record(tmp_path, cat):
    pages = [version_1_page(ENTRIES[:6]), version_1_page(ENTRIES[6:])]
    _, index = f.written({1: [{1: 4, 2: len(pages[0]), 3: 0}, {1: 4 + len(pages[0]), 2: len(pages[1]), 3: 3}]})
    with with_pages(tmp_path / "t.parquet", pages) as footer:
        footer[f.CREATED_BY] = b"parquet-rs version 30.0.0"
        footer[f.ROW_GROUPS][0][1][0] |= {4: len(footer.pages), 5: len(index)}
        footer.pages += index
    check(cat, footer.path)


def test_a_version_2_page_that_denies_its_compression_and_miscounts(tmp_path, cat):
    rep, defined, values = streams(ENTRIES)
    body, count = rep + defined + gzip.compress(values), len(ENTRIES)
    own = {1: count, 2: 0, 3: count, 4: PLAIN, 5: len(defined), 6: len(rep), 7: False}
    _, header = f.written({1: 3, 2: len(rep + defined + values), 3: len(body), 8: own})
    with with_pages(tmp_path / "t.parquet", [header + body]) as footer:
        footer[f.CREATED_BY], footer.chunk()[f.CODEC] = b"parquet-cpp version 1.5.1-SNAPSHOT", GZIP
    check(cat, footer.path)

"""files/: the tables, chunks and pages agree with the source, with each other and with pyarrow."""

import errno
import json
import os
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.mount import wait_until
from support.tables import lines, rows, write

NULL = r"\N"
STREAMS = ("values", "rep_levels", "def_levels")
CHUNK = "files/t.parquet/row_groups/0/columns/x"


def table(path):
    return rows(path.read_bytes().decode())


def chunk_directories(file):
    """By row group and column name."""
    found = {}
    for group in (file / "row_groups").iterdir():
        for folder, folders, names in os.walk(group / "columns"):
            if "chunk.bin" in names:
                found[group.name, ".".join(Path(folder).relative_to(group / "columns").parts)] = Path(folder)
                folders.clear()
    return found


def check_chunk(folder, described, source):
    pages, stored = table(folder / "pages.tsv"), (folder / "chunk.bin").read_bytes()
    offset = int(described["offset"])
    assert len(stored) >= int(described["bytes"]) and stored == source[offset : offset + len(stored)]
    for page in pages:
        assert int(page["offset"]) == offset and page["checksum"] in ("ok", NULL)
        offset += int(page["header_bytes"]) + int(page["bytes"])
    assert offset == int(described["offset"]) + len(stored)
    assert len(os.listdir(folder / "pages")) == len(pages)
    data = [page for page in pages if page["kind"].startswith("DATA_PAGE")]
    assert sum(int(page["entries"]) for page in data) == int(described["entries"])
    # Part of a Variant has no streams of its own.
    for stream in STREAMS if (folder / "values").is_file() else ():
        whole, start = (folder / stream).read_bytes().split(b"\n")[:-1], 0
        for number, page in enumerate(data):
            end = start + int(page["entries"])
            # Of hundreds of pages, a dozen or so will do.
            if number % (len(data) // 12 + 1) == 0:
                assert (folder / "pages" / page["page"] / stream).read_bytes().split(b"\n")[:-1] == whole[start:end]
            start = end
        assert start == len(whole)


def check_against_pyarrow(chunks, metadata):
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    expected = [group.column(number) for group in groups for number in range(group.num_columns)]
    for row, chunk in zip(chunks, expected, strict=True):
        offsets = [offset for offset in (chunk.dictionary_page_offset, chunk.data_page_offset) if offset]
        figures = [
            min(offsets, default=0),
            chunk.total_compressed_size,
            chunk.total_uncompressed_size,
            chunk.num_values,
        ]
        assert [int(row[key]) for key in ("offset", "bytes", "uncompressed_bytes", "entries")] == figures
        assert set(row["encodings"].split(",")) - {NULL} == set(chunk.encodings)
        assert row["codec"] == chunk.compression or row["codec"].startswith("LZ4")
        statistics = chunk.statistics
        if statistics and statistics.has_null_count:
            assert int(row["nulls"]) == statistics.null_count
        if statistics and statistics.has_min_max:
            assert NULL not in (row["min"], row["max"])
            if statistics.logical_type.type in ("NONE", "INT") and chunk.physical_type in ("INT32", "INT64"):
                assert (int(row["min"]), int(row["max"])) == (statistics.min, statistics.max)


def test_every_public_file(corpus, mount, subtests):
    # Damaged, or too large to read twice.
    left_out = ("corrupt", "large_string_map")
    sources = [s for s in sorted(corpus.glob("parquet/**/*.parquet")) if not any(word in s.name for word in left_out)]
    sources = [s for s in sources if s.parent.name != "shredded_variant" or s.stem.endswith("5")]
    mounted = mount(*sources)
    for source in sources:
        with subtests.test(source.name):
            file = mounted / "files" / source.name
            chunks, folders = table(file / "chunks.tsv"), chunk_directories(file)
            assert len(folders) == len(chunks)
            for row in chunks:
                check_chunk(folders[row["row_group"], row["column"]], row, source.read_bytes())
            if source.name != "incorrect_map_schema.parquet":
                check_against_pyarrow(chunks, pq.read_metadata(source))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.parquet"


def paged(path, **settings):
    """A dictionary page and then four pages, of 100 values that are each there ten times."""
    values = pa.array(np.arange(400) // 10, mask=np.arange(400) % 100 == 50)
    return write(path, {"x": values}, max_rows_per_page=100, write_page_checksum=True, **settings)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("indexed", [False, True])
def test_the_files_of_a_page(path, mount, version, indexed):
    folder = mount(paged(path, compression="gzip", data_page_version=version, write_page_index=indexed)) / CHUNK
    pages = table(folder / "pages.tsv")
    assert [(page["entries"], page["nulls"], page["min"], page["max"]) for page in pages] == [
        ("40", NULL, NULL, NULL),
        *[("100", "1", str(least), str(least + 9)) for least in (0, 10, 20, 30)],
    ]
    assert lines((folder / "dictionary").read_text()) == [str(n) for n in range(40)]
    assert sorted(os.listdir(folder / "pages/0")) == ["data.bin", "header.json", "raw.bin"]
    assert (folder / "pages/0/data.bin").read_bytes() == np.arange(40).tobytes()
    for page in pages:
        header = json.loads((folder / "pages" / page["page"] / "header.json").read_text())
        raw, data = ((folder / "pages" / page["page"] / name).read_bytes() for name in ("raw.bin", "data.bin"))
        assert (header["type"], header["crc"] % 2**32, len(raw)) == (page["kind"], zlib.crc32(raw), int(page["bytes"]))
        assert len(data) == header["uncompressed_page_size"] == int(page["uncompressed_bytes"])
    assert not (folder / "pages/5").exists() and not (folder / "bloom_filter.json").exists()


def test_metadata_holds_the_whole_footer(path, cat):
    columns = pa.table({"x": [["a"], ["b"]]}).replace_schema_metadata({"owner": "me"})
    write(path, columns, row_group_size=1, sorting_columns=[pq.SortingColumn(0)])
    footer = json.loads(cat(path, "files/t.parquet/metadata.json"))
    assert footer["created_by"] == pq.read_metadata(path).created_by
    assert {"key": "owner", "value": "me"} in footer["key_value_metadata"]
    assert [element["name"] for element in footer["schema"]] == ["schema", "x", "list", "element"]
    second = footer["row_groups"][1]
    assert second["sorting_columns"][0]["column_idx"] == 0
    assert second["columns"][0]["meta_data"]["statistics"]["max_value"] == b"b".hex()


def test_a_row_group_is_a_view(path, cat):
    write(path, {"x": range(10)}, row_group_size=4)
    assert cat(path, "files/t.parquet/row_groups/2/records/_row,x.tsv") == "_row\tx\n9\t8\n10\t9\n"
    assert cat(path, "files/t.parquet/row_groups/1/count") == "4\n"


def test_a_bloom_filter_is_described(path, cat):
    write(path, {"x": range(1000)}, bloom_filter_options={"x": {"ndv": 1000, "fpp": 0.01}})
    described, chunk = (
        json.loads(cat(path, f"{CHUNK}/bloom_filter.json")),
        pq.read_metadata(path).row_group(0).column(0),
    )
    end = chunk.bloom_filter_offset + chunk.bloom_filter_length
    bits = int.from_bytes(path.read_bytes()[end - described["bytes"] : end]).bit_count()
    assert (described["offset"], described["bits_set"]) == (chunk.bloom_filter_offset, bits)
    assert 0 < described["false_positive_rate"] < 0.02


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("part", ["header", "body"])
def test_damage_spoils_one_page(path, mount, cat, indexed, part):
    paged(path, write_page_index=indexed)
    expected = {number: cat(path, f"{CHUNK}/pages/{number}/values") for number in (1, 3, 4)}
    page, data = rows(cat(path, f"{CHUNK}/pages.tsv"))[2], bytearray(path.read_bytes())
    start = int(page["offset"]) + (int(page["header_bytes"]) if part == "body" else 0)
    data[start : start + 4] = b"\xff" * 4
    path.write_bytes(data)

    mounted = mount(path)
    pages = table(mounted / CHUNK / "pages.tsv")
    assert [page["checksum"] for page in pages] == ["ok", "ok", "wrong" if part == "body" else NULL, "ok", "ok"]
    assert pages[2]["kind"] == (page["kind"] if part == "body" else "DAMAGED")
    assert (mounted / CHUNK / "pages/2/raw.bin").read_bytes() == data[start : int(pages[3]["offset"])]
    assert {number: mounted.read(f"{CHUNK}/pages/{number}/values") for number in expected} == expected
    with pytest.raises(OSError) as failure:
        mounted.read(f"{CHUNK}/pages/2/values")
    assert failure.value.errno == errno.EIO
    assert all(word in mounted.errors() for word in ("t.parquet", "column x", "page 2"))


def test_find_ends_and_decodes_nothing(path, mount, sh):
    mounted = mount(paged(path))
    assert f"./{CHUNK}/pages/4/def_levels" in lines(sh("find .", mounted.path))
    assert mounted.counter("pages_decoded") == 0


def test_one_page_of_very_many_costs_only_the_index(path, mount):
    values = np.arange(100_000) % 7
    mounted = mount(write(path, {"x": values}, max_rows_per_page=1, write_page_index=True))
    before = mounted.counter("source_reads")
    assert mounted.read(f"{CHUNK}/pages/77777/values") == f"{values[77776]}\n"
    assert mounted.counter("pages_decoded") == 1
    assert mounted.counter("source_reads") - before < 30


def test_the_daemon_forgets_what_the_kernel_does(path, mount, sh):
    mounted = mount(write(path, {"x": range(5000)}, max_rows_per_page=1).parent)
    sh("find . -type d -ls", mounted.path)
    assert mounted.counter("inodes") > 5000
    status = Path(f"/proc/{mounted.counter('pid')}/status")

    def resident():
        return int(status.read_text().partition("RssAnon:")[2].split()[0])

    before = resident()
    # The kernel drops everything below a name that has gone.
    path.rename(path.with_name("other.parquet"))
    wait_until(lambda: not (mounted / CHUNK).exists() and mounted.counter("inodes") < 100, "the inodes to go")
    wait_until(lambda: resident() < before * 0.7, "the memory to be given back")

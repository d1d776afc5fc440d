"""Damaged data gives EIO and a cause, never wrong or short text, and the mount lives on."""

import errno
import subprocess

import pyarrow.parquet as pq
import pytest

from support.reading import read_to_end
from support.samples import IDS, TSV


def flip_a_bit(chunk):
    chunk[len(chunk) // 2] ^= 1


def break_the_first_header(chunk):
    chunk[:16] = b"\xff" * 16


def zero_the_second_half(chunk):
    chunk[len(chunk) // 2 :] = bytes(len(chunk) - len(chunk) // 2)


@pytest.fixture(params=[flip_a_bit, break_the_first_header, zero_the_second_half])
def damaged(request, large, tmp_path):
    """The large file, harmed in the `note` column of its fifth row group. Only a checksum can catch one bit."""
    path, checksums = tmp_path / "harmed.parquet", request.param is flip_a_bit
    table = pq.read_table(large.source)
    pq.write_table(table, path, row_group_size=60_000, use_dictionary=False, write_page_checksum=checksums)
    chunk, data = pq.read_metadata(path).row_group(4).column(3), bytearray(path.read_bytes())
    request.param(memoryview(data)[chunk.data_page_offset :][: chunk.total_compressed_size])
    path.write_bytes(data)
    return path


def test_a_read_fails_at_the_damage_and_names_it(mount, damaged, large):
    mounted = mount(damaged)
    for _ in range(2):
        with (mounted / TSV).open("rb", buffering=0) as file:
            text, failure = read_to_end(file.fileno())
        assert failure == errno.EIO
        assert text and large.text(TSV).startswith(text)
    _, path, cause = mounted.errors().splitlines()[-1].split("\t")
    assert path.endswith(TSV)
    assert "harmed.parquet" in cause and "note" in cause and "page" in cause
    assert (mounted / IDS).read_bytes() == large.text(IDS)


def test_no_program_takes_damage_for_the_end(mount, damaged):
    for program in ["cat", "wc -l", "wc -c", "tail", "grep -c river", "sort", "busybox cat"]:
        with mount(damaged) as mounted:
            done = subprocess.run([*program.split(), mounted / TSV], capture_output=True)
        assert done.returncode and b"Input/output error" in done.stderr, program


def test_cat_without_a_mount_reports_the_damage(colfs, damaged):
    done = colfs("cat", damaged, TSV)
    assert done.returncode and "harmed.parquet" in done.stderr and "note" in done.stderr

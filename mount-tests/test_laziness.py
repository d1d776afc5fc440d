"""Only what a program needs is read. These tests count bytes; the benchmark has the times."""

import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.mount import MIB, wait_until
from harness.tables import struct
from harness.terminal import Terminal
from support.samples import TSV


def bytes_read_by(action, mounted):
    before = mounted.counter("source_bytes_read")
    action()
    mounted.wait_idle()
    return mounted.counter("source_bytes_read") - before


def size_of(directory):
    return sum(file.stat().st_size for file in directory.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        f"head {TSV}",
        f"cat {TSV} | head",
        f"cat < {TSV} | head",
        f"grep -m1 ^5 {TSV}",
        f"sed 3q {TSV}",
        f"awk 'NR == 3 {{ print; exit }}' {TSV}",
        f"gawk 'NR == 3 {{ print; exit }}' {TSV}",
        f"mawk 'NR == 3 {{ print; exit }}' {TSV}",
        f"cut -f1 {TSV} | head",
        "paste columns/id/values columns/ratio/values | head",
        "jq -n input records/all.jsonl",
    ],
)
def test_the_first_lines_cost_little_of_the_source(mount, vast, sh, command):
    mounted = mount(vast)
    assert 0 < bytes_read_by(lambda: sh(command, mounted.path), mounted) < size_of(vast) / 20


@pytest.mark.parametrize("command", ["ls -l . records columns/id", "tree -s records columns", "find columns records"])
def test_listing_measures_nothing(mount, vast, sh, command):
    mounted = mount(vast)
    assert bytes_read_by(lambda: sh(command, mounted.path), mounted) < size_of(vast) / 20


def test_less_shows_its_first_screen_from_little_of_the_source(mount, vast):
    mounted = mount(vast)
    with Terminal(["less", mounted / TSV]) as less:
        assert bytes_read_by(lambda: less.expect("0.14285714285714285"), mounted) < size_of(vast) / 20


@pytest.mark.parametrize(
    "path",
    [
        "columns/id/values",
        "columns/user/age/values",
        "records/id.tsv",
        "records/user.age,id.jsonl",
        "records/all,-body,-user.biography.csv",
    ],
)
def test_unselected_columns_are_never_read(mount, tmp_path, sh, path):
    """Every value of the other columns is a megabyte, so no page of theirs can hide in the count."""
    source, numbers, huge = tmp_path / "lopsided.parquet", pa.array(range(8)), pa.array(["x" * MIB] * 8)
    table = pa.table({"id": numbers, "body": huge, "user": struct(biography=huge, age=numbers)})
    pq.write_table(table, source, row_group_size=2, compression="none", use_dictionary=False)
    mounted = mount(source)
    assert 0 < bytes_read_by(lambda: sh(f"cat {path}", mounted.path), mounted) < 4096


@pytest.mark.parametrize(
    "command",
    [
        f"stat {TSV}",
        f"wc -c {TSV}",
        f"tail {TSV}",
        f"wc -l {TSV}",
        f"dd if={TSV} bs=1M skip=20000 count=1",
        "cat columns/ratio/summary",
        "cat where/ratio=0.2/records/all.jsonl",
        "cat where/ratio=0.2/count",
        "cat counts/ratio.tsv",
        "ls by/ratio",
    ],
)
def test_ctrl_c_frees_a_waiting_program_and_stops_its_work(mount, vast, sh, command):
    mounted = mount(vast)

    def interrupt():
        before = mounted.counter("source_bytes_read")
        # A test run in the background inherits an ignored SIGINT.
        program = subprocess.Popen(["env", "--default-signal=INT", *command.split()], cwd=mounted.path)
        try:
            wait_until(lambda: mounted.counter("source_bytes_read") > before + size_of(vast) / 100, "work to start")
            program.send_signal(signal.SIGINT)
            assert program.wait(10) == -signal.SIGINT
        finally:
            program.kill()

    assert bytes_read_by(interrupt, mounted) < size_of(vast) / 5
    assert mounted.counter("jobs") == 0
    wait_until(lambda: mounted.counter("open_files") <= 1, "every file but the status to close")
    assert sh(f"head -n 2 {TSV}", mounted.path) == "id\tratio\n1\t0.0\n"


def test_a_file_that_only_looks_small_is_not_measured_whole(mount, tmp_path):
    texts = pa.DictionaryArray.from_arrays([None] * 300 + [0] * 18_000, ["x" * 20_000])
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", row_group_size=300)
    mounted = mount(tmp_path / "a.parquet")
    first = subprocess.run(["head", "-1", mounted / "columns/text/values"], capture_output=True, check=True)
    assert first.stdout == b"\\N\n"
    mounted.wait_idle()
    assert mounted.counter("pages_decoded") < 30

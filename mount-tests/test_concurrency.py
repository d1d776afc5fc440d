"""Reads race with listings and attribute requests. Replies are delayed, because instant ones hide the races."""

import contextlib
import ctypes
import mmap
import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.programs import expected_outcome, outcome
from support.samples import TSV

DELAYED = {"COLFS_REPLY_DELAY_US": "2000"}

# Zeros served after the true end would change what each of these prints.
STREAMING = ["cat $F | cksum", "cksum < $F", "grep -c '' $F", "wc -l $F", "dd if=$F bs=1M status=none | tail -c 99"]
SIZING = ["tail -c 99 $F", "wc -c $F", "dd if=$F iflag=skip_bytes skip=$((SIZE - 99)) status=none"]


@contextlib.contextmanager
def listing_all_along(directory):
    done = threading.Event()

    def keep_listing():
        while not done.is_set():
            subprocess.run(["ls", "-l", directory], check=True, stdout=subprocess.DEVNULL)

    with ThreadPoolExecutor() as pool:
        lister = pool.submit(keep_listing)
        try:
            yield
        finally:
            done.set()
        lister.result()


@pytest.mark.parametrize("commands", [STREAMING, STREAMING + SIZING], ids=["streaming", "mixed"])
def test_five_hundred_programs_beside_ls(mount, large, commands):
    """The races end once the size is known, so every 20 readers get a new mount."""
    expected, choose = {command: expected_outcome(command, large) for command in commands}, random.Random(1)
    for _ in range(25):
        chosen = choose.choices(commands, k=20)
        with mount(large.source, env=DELAYED) as fresh, listing_all_along(fresh / "records"):
            with ThreadPoolExecutor(len(chosen)) as pool:
                runs = [pool.submit(outcome, command, fresh.path, large) for command in chosen]
            for command, run in zip(chosen, runs, strict=True):
                assert run.result() == expected[command], command


def test_a_thousand_reads_at_once_beside_ls(mount, large):
    mounted, text, choose = mount(large.source, env=DELAYED), large.text(TSV), random.Random(2)
    offsets = [choose.randrange(len(text)) for _ in range(800)]
    offsets += [len(text) + choose.randrange(-20_000, 20_000) for _ in range(200)]
    together = threading.Barrier(len(offsets))

    def read(offset):
        together.wait()
        descriptor = os.open(mounted / TSV, os.O_RDONLY)
        try:
            return os.pread(descriptor, 10_000, offset)
        finally:
            os.close(descriptor)

    with listing_all_along(mounted / "records"), ThreadPoolExecutor(len(offsets)) as pool:
        pieces = dict(zip(offsets, pool.map(read, offsets), strict=True))
    assert [offset for offset, piece in pieces.items() if piece != text[offset : offset + 10_000]] == []


@pytest.mark.parametrize("command", ["cat $F | cksum", "grep -c '' $F", "wc -l $F", "mawk 'END { print NR, $0 }' $F"])
def test_a_vast_file_ends_rightly_though_its_pages_are_dropped(mount, large, command):
    expected = expected_outcome(command, large)
    for _ in range(5):
        with mount(large.source, options=["--cache", "1M"], env=DELAYED) as fresh:
            assert outcome(command, fresh.path, large) == expected


@pytest.mark.parametrize(("cache", "is_kept"), [("1M", False), ("256M", True)])
def test_only_a_vast_file_leaves_the_page_cache(mount, large, cache, is_kept):
    mounted = mount(large.source, options=["--cache", cache])
    with subprocess.Popen(["cat", mounted / TSV], stdout=subprocess.PIPE) as reader:
        reader.stdout.read(22 << 20)
        descriptor = os.open(f"/proc/{reader.pid}/fd/3", os.O_RDONLY)
        with mmap.mmap(descriptor, 1 << 20, access=mmap.ACCESS_COPY) as start:
            cached = ctypes.create_string_buffer(len(start) // mmap.PAGESIZE)
            assert ctypes.CDLL(None).mincore(ctypes.byref(ctypes.c_char.from_buffer(start)), len(start), cached) == 0
        os.close(descriptor)
        reader.kill()
    assert any(page & 1 for page in cached.raw) == is_kept

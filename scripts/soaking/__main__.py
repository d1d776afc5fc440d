"""Runs 64 readers of mixed tools, with random seeks and kills, on one mount with a 64 MiB cache.

Fails on a wrong byte, on memory over the cache plus 128 MiB, on leaked descriptors or threads, or on a slow answer
to `ls` or `head`. $COLFS names a ready binary.
"""

import argparse
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from harness import tables
from harness.mount import MIB, Mount, peak_memory, wait_until
from soaking.readers import PATHS, Text, read_until

READERS, RECORDS, CACHE_MIB = 64, 1_000_000, 64


def slowest_answer(deadline: float, directory: Path) -> float:
    """Each `head` is of a range not read before, so the kernel's cache cannot answer it."""
    slowest, first = 0.0, 1
    while time.monotonic() < deadline:
        first = first * 48271 % (RECORDS - 1)
        for command in (["ls", "-l", "records"], ["head", f"rows/{first}-/records/all.jsonl"]):
            start = time.monotonic()
            subprocess.run(command, cwd=directory, stdout=subprocess.DEVNULL, check=True)
            slowest = max(slowest, time.monotonic() - start)
        time.sleep(0.1)
    return slowest


def held(pid: int) -> tuple[int, int]:
    return len(os.listdir(f"/proc/{pid}/fd")), len(os.listdir(f"/proc/{pid}/task"))


def soak(mount: Mount, texts: list[Text], options: argparse.Namespace) -> dict[str, bool]:
    """Each finding, and whether it is as it should be."""
    pid = mount.counter("pid")
    subprocess.run(["head", mount / PATHS[0]], stdout=subprocess.DEVNULL, check=True)  # Opens the source.
    mount.wait_idle()
    time.sleep(2)  # Idle workers end after a second.
    before, deadline = held(pid), time.monotonic() + options.seconds
    # The answers are timed in a process of their own, where the readers cannot hold the interpreter's lock.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as prober, ThreadPoolExecutor(READERS) as pool:
        answers = prober.submit(slowest_answer, deadline, mount.path)
        seeds = range(options.seed * READERS, (options.seed + 1) * READERS)
        outcomes = sum(pool.map(partial(read_until, deadline, mount, texts), seeds), Counter[str]())
    mount.wait_idle()
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: held(pid) == before, "descriptors and threads to be given back")
    finished, killed = outcomes.pop("finished", 0), outcomes.pop("killed", 0)
    memory, slowest, after = peak_memory(pid) / MIB, answers.result() * 1000, held(pid)
    return {
        f"{finished} programs finished with the right text, and {killed} were killed": finished > 0 and killed > 0,
        **dict.fromkeys(outcomes, False),
        f"peak memory {memory:.0f} MiB, limit {CACHE_MIB + 128}": memory < CACHE_MIB + 128,
        f"descriptors and threads {before} before, {after} after": after == before,
        f"slowest ls or head {slowest:.0f} ms, limit {options.answer_ms}": slowest <= options.answer_ms,
    }


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="how long to run (default: 600)")
    parser.add_argument("--answer-ms", type=int, default=200, help="the limit for ls and head (default: 200)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the programs and ranges (default: 0)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as point:
        source = Path(scratch, "documents.parquet")
        pq.write_table(tables.documents(RECORDS), source, row_group_size=100_000)
        texts = [Text(source, path) for path in PATHS]
        with Mount([source], Path(point), ["--cache", f"{CACHE_MIB}M"]) as mount:
            findings = soak(mount, texts, options)
            print(mount.errors(), end="", file=sys.stderr)
    for finding, good in findings.items():
        print("ok    " if good else "FAILED", finding)
    return int(not all(findings.values()))


sys.exit(main())

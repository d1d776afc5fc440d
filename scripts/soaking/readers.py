"""Programs that read random parts of the mount, and what each must print."""

import random
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np

from harness.mount import COLFS, MIB, Mount

# Each has a line per record, so that the text of `rows/A-B/` is a slice of the whole.
PATHS = ["records/all.jsonl", "records/DocId,Name.Url.jsonl", "columns/Author/Home/Zip/values"]
COPIERS = [["cat"], ["busybox", "cat"], ["grep", ""], ["mawk", "1"], ["gawk", "1"], ["sed", ""], ["cut", "-b1-"]]
KILLED_SHARE = 0.25


class Text:
    """One file's whole text, from a quiet run with no mount."""

    def __init__(self, source: Path, path: str) -> None:
        self.path = path
        self.data = subprocess.run([COLFS, "cat", source, path], stdout=subprocess.PIPE, check=True).stdout
        self.line_starts = np.concatenate([[0], np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1])

    def random_view(self, choose: random.Random) -> tuple[str, memoryview, int]:
        """A path, its text and its number of lines. Most are new ranges, which no one has measured or cached."""
        records = len(self.line_starts) - 1
        if choose.random() < 0.2:
            return self.path, memoryview(self.data), records
        first = choose.randrange(records)
        end = min(records, first + int(records ** choose.uniform(0.5, 1)))
        text = memoryview(self.data)[self.line_starts[first] : self.line_starts[end]]
        return f"rows/{first + 1}-{end}/{self.path}", text, end - first


def random_command(choose: random.Random, path: str, text: memoryview, lines: int) -> tuple[list[str], memoryview]:
    offset, length = choose.randrange(len(text)), choose.randrange(1, MIB)
    dd = ["dd", f"if={path}", "bs=64K", "iflag=skip_bytes,count_bytes", "status=none"]
    return choose.choice(
        [
            ([*choose.choice(COPIERS), path], text),
            ([*dd, f"skip={offset}", f"count={length}"], text[offset : offset + length]),
            (["head", f"-c{length}", path], text[:length]),
            (["tail", f"-c{length}", path], text[-length:]),
            (["wc", "-l", path], memoryview(f"{lines} {path}\n".encode())),
            (["wc", "-c", path], memoryview(f"{len(text)} {path}\n".encode())),
        ]
    )


def run_and_check(command: list[str], expected: memoryview, directory: Path, kill_after: float | None) -> str:
    """`finished`, `killed`, or what went wrong. A killed program must have been right as far as it got."""
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, bufsize=0) as program:
        assert program.stdout
        if kill_after is not None:
            threading.Timer(kill_after, program.kill).start()
        position = 0
        while piece := program.stdout.read(1 << 16):
            if piece != bytes(expected[position : position + len(piece)]):
                program.kill()
                return f"{command}: wrong bytes after offset {position}"
            position += len(piece)
    if kill_after is not None and program.returncode < 0:
        return "killed"
    if program.returncode or position != len(expected):
        return f"{command}: exit {program.returncode} after {position} of {len(expected)} bytes"
    return "finished"


def read_until(deadline: float, mount: Mount, texts: list[Text], seed: int) -> Counter[str]:
    choose, outcomes = random.Random(seed), Counter[str]()
    while time.monotonic() < deadline:
        command, expected = random_command(choose, *choose.choice(texts).random_view(choose))
        kill_after = choose.uniform(0, 0.5) if choose.random() < KILLED_SHARE else None
        outcomes[run_and_check(command, expected, mount.path, kill_after)] += 1
    return outcomes

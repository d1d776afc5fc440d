"""Prints results as Markdown, a row as soon as it is known."""

import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from benchmark.peers import PEERS, clickhouse
from benchmark.race import Result
from benchmark.targets import Figure
from harness.mount import MIB

RACE_COLUMNS = ["Job", *PEERS, "Mount", "Ratio", "`colfs cat`", "Ratio", "First line", "Peak MiB"]
TARGET_COLUMNS = ["Case", "Measure", "Result", "Target", "Met", "From"]


def row(*cells: str) -> None:
    print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)


def table(title: str, columns: Sequence[str]) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*("---" for _ in columns))


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{int(seconds < 0.01)}f}"


def preamble(runs: int, saved_peers: bool) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()},", end=" ")
    print(f"Linux {platform.release()}. DuckDB {version('duckdb')}, Polars {version('polars')},", end=" ")
    print(f"ClickHouse {str(clickhouse().query('SELECT version()', 'TSV')).strip()}.")
    print(f"Times are milliseconds, the best of {runs}. A job's ratio is the best peer's time over that of colfs.")
    if saved_peers:
        print("\n**For tuning only: the peers' times were saved by an earlier run.**")


def race_row(name: str, result: Result) -> None:
    peers = [milliseconds(result.peers[peer]) if peer in result.peers else "" for peer in PEERS]
    ours = [milliseconds(result.mount), f"**{result.ratio:.2f}**", milliseconds(result.cat), f"{result.cat_ratio:.2f}"]
    row(name, *peers, *ours, milliseconds(result.first_line), f"{result.memory / MIB:.0f}")


def race_summary(groups: dict[str, list[Result]]) -> None:
    table("Summary", ["Group", "Jobs", "Mount: geometric mean", "Lowest", "`colfs cat`: geometric mean", "Lowest"])
    for group, results in groups.items():
        ways = [result.ratio for result in results], [result.cat_ratio for result in results]
        row(group, str(len(results)), *(f"{reduce(ratios):.2f}" for ratios in ways for reduce in (geometric_mean, min)))


def figure_row(case: str, figure: Figure) -> None:
    value = f"{figure.value:.{2 if figure.unit == '×' else 0}f} {figure.unit}"
    target = f"{'≥' if figure.at_least else '≤'} {figure.limit} {figure.unit}"
    row(case, figure.what, value, target, "yes" if figure.met else "**no**", figure.detail)

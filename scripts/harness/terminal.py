"""Runs an interactive program on a terminal of its own."""

import os
import select
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path


class Terminal:
    """`command` on a pseudo-terminal wide enough that no line wraps."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        self.keyboard, screen = os.openpty()
        env = {"PATH": os.environ["PATH"], "TERM": "xterm", "LINES": "24", "COLUMNS": "500", "LESSHISTFILE": "-"}
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=screen, stdout=screen, stderr=screen, env=env
        )
        os.close(screen)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)

    def type(self, keys: str) -> None:
        os.write(self.keyboard, keys.encode())

    def expect(self, text: str, seconds: float = 60) -> str:
        """Waits until `text` is drawn, and gives everything drawn since the last call."""
        drawn, deadline = b"", time.monotonic() + seconds
        while text.encode() not in drawn:
            if not select.select([self.keyboard], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError(f"{text!r} was not drawn; the screen ends with {drawn[-500:]!r}")
            drawn += os.read(self.keyboard, 1 << 16)
        return drawn.decode(errors="replace")

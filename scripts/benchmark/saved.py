"""Results that are kept from one run to the next, beside the data."""

import json
from typing import Any

from benchmark.data import DIRECTORY


class Saved:
    def __init__(self, name: str) -> None:
        self.path = DIRECTORY / f"{name}.json"

    def load(self) -> dict[str, Any]:
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def get(self, key: str) -> Any:
        return self.load().get(key)

    def put(self, key: str, value: object) -> None:
        self.path.write_text(json.dumps({**self.load(), key: value}, indent=1))

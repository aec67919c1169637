"""Results that are written down as they come, so that a long run can be resumed."""

import json
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

Key = tuple[str | int, ...]


class Ledger:
    """One JSON line per finished run."""

    def __init__(self, path: Path) -> None:
        self.path, self.results = path, {}
        path.parent.mkdir(parents=True, exist_ok=True)
        for line in path.read_text().splitlines() if path.exists() else ():
            with suppress(ValueError):  # a line that an interruption cut off
                key, result = json.loads(line)
                self.results[tuple(key)] = result

    def complete(self, keys: Sequence[Key], run: Callable[..., Any]) -> None:
        """Calls ``run(*key)`` for each key that has no result yet."""
        missing = [key for key in keys if key not in self.results]
        with tqdm(missing, total=len(keys), initial=len(keys) - len(missing), unit="run") as bar:
            for key in bar:
                bar.set_postfix_str(" ".join(map(str, key)))
                self.results[key] = run(*key)
                with self.path.open("a") as file:
                    file.write("\n" + json.dumps([key, self.results[key]]))

    def of(self, keys: Sequence[Key], *start: str) -> list[Any]:
        """The results of those keys that begin with ``start``."""
        return [self.results[key] for key in keys if key[: len(start)] == start]


def spread(values: Sequence[float]) -> str:
    """The mean and the sample standard deviation."""
    if len(values) < 2:
        return f"{values[0]:.1f}" if values else "-"
    return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}"

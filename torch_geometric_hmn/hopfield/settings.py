"""The settings that HoMCat's results depend on, and their form in a ``state_dict``."""

import math
import struct
from typing import NamedTuple

import torch
from torch import Tensor


class Settings(NamedTuple):
    """See :class:`HopfieldMultiCategory`."""

    normalize: bool = True
    method: str = "walks"
    per_category: bool = False
    beta: float = 0.0
    anneal_steps: int = 0
    max_sweeps: int = 100

    @staticmethod
    def usual(method: str) -> "Settings":
        """The defaults of a method."""
        return Settings(method=method, beta=1e-4 if method == "plain" else 0.0)

    def check(self) -> None:
        _, method, per_category, beta, anneal_steps, max_sweeps = self
        if method not in ("walks", "plain"):
            raise ValueError(f"'method' is {method!r}. Use 'walks' or 'plain'.")
        if method != "plain" and (per_category or anneal_steps):
            raise ValueError("'threshold' and 'anneal_steps' need method='plain'. Pass that too.")
        if not (0 <= beta < math.inf and anneal_steps >= 0 and 1 <= max_sweeps <= 10_000):
            raise ValueError(
                f"Got beta={beta}, anneal_steps={anneal_steps} and max_sweeps={max_sweeps}. The "
                "first two must be finite and at least 0, and the last from 1 to 10,000."
            )

    def chosen(self) -> set[str]:
        """Those that are not at their defaults. That of ``beta`` follows the method."""
        defaults = Settings(beta=self.beta)
        return {name for name, own, usual in zip(self._fields, self, defaults) if own != usual}

    def conflict(self, fitted: "Settings") -> str | None:
        """Why parameters that were fitted with other settings mean nothing with these, if so."""
        # The user can leave out only a setting that is not at its default, so that comes first.
        for name in sorted(("method", "normalize"), key=lambda name: name not in self.chosen()):
            if (own := getattr(self, name)) != (needed := getattr(fitted, name)):
                return (
                    f"The parameters do not suit {name}={own!r}: they were fitted with "
                    f"{name}={needed!r}. Leave '{name}' out when you load them, or fit again."
                )
        return None


def encoded(settings: Settings, seed: int) -> Tensor:
    """As integers, which casting a ``state_dict``'s floats leaves be. Users store this order."""
    (beta,) = struct.unpack("q", struct.pack("d", settings.beta))
    flags = settings.normalize, settings.method == "plain", settings.per_category
    values = *flags, beta, settings.anneal_steps, settings.max_sweeps, seed
    return torch.tensor(values, dtype=torch.long, device="cpu")


def decoded(state: Tensor) -> tuple[Settings, int]:
    if state.dtype != torch.long or state.shape != (7,):
        raise ValueError("The state_dict's '_extra_state' was changed. Cast only its floats.")
    normalize, plain, per_category, bits, anneal_steps, max_sweeps, seed = state.tolist()
    (beta,) = struct.unpack("d", struct.pack("q", bits))
    method = "plain" if plain else "walks"
    settings = Settings(bool(normalize), method, bool(per_category), beta, anneal_steps, max_sweeps)
    settings.check()
    return settings, seed

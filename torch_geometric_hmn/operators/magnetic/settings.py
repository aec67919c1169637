"""The settings of a magnetic operator."""

import math
from numbers import Real

DEFAULT_Q = 0.25
ONLY_NORMALISED = (
    "The Laplacian was stored with normalization=None, but sampled batches and layer-wise "
    "inference build the normalised one. Run on the whole data.operator(), or apply "
    "MagneticLaplacian with normalization='sym'."
)


def check_settings(
    q: float, tolerance: float, normalization: str | None = "sym", phase: str = "pair"
) -> None:
    if phase not in ("pair", "step"):
        raise ValueError(f"'phase' is {phase!r}. Use 'pair' or 'step'.")
    if phase == "step" and (tolerance or normalization is None):
        raise ValueError(
            "The step phase is exact and linear in size, and has its own normalisation. "
            "Leave out 'tolerance' and 'normalization', or use phase='pair'."
        )
    if not isinstance(q, Real) or not math.isfinite(q):
        raise ValueError(
            f"'q' is {q!r}. Use a finite number, or learn it with LearnableCharge or ChargeMatrix."
        )
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"'tolerance' is {tolerance}. Use 0 for exact, or a bound such as 0.01.")
    if normalization not in ("sym", None):
        raise ValueError(f"'normalization' is {normalization!r}. Use 'sym' or None.")
    if normalization is None and tolerance:
        raise ValueError(
            "The bound holds for the normalised Laplacian only. "
            "Use tolerance=0, or normalization='sym'."
        )

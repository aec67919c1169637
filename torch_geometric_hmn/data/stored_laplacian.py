"""A Laplacian kept in a ``Data`` object, with a record of what it was built from."""

import math

import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.operators import Incidence, MagneticOperator, Walk
from torch_geometric_hmn.operators.magnetic.settings import ONLY_NORMALISED
from torch_geometric_hmn.operators.pair_search import entries_at

SOURCE_KEYS = "laplacian_source_index", "laplacian_source_values"
SETTING_KEYS = "laplacian_q", "laplacian_tolerance", "laplacian_phase", "laplacian_normalization"


def record_source(
    data: Data, q: float, normalization: str | None, tolerance: float, phase: str
) -> None:
    """With these, :func:`operator` notices later edits and a layer notices other settings."""
    data.update(dict(zip(SOURCE_KEYS, (data.hyperedge_index.clone(), _source_values(data)))))
    # Strings, since collating and casting would round numbers.
    data.laplacian_q, data.laplacian_tolerance = repr(float(q)), repr(float(tolerance))
    data.laplacian_phase, data.laplacian_normalization = phase, str(normalization)


def stored_charge(data: Data) -> float | None:
    """The charge of the stored Laplacian: NaN for a batch with several, None if there is none."""
    return _setting(data, "laplacian_q")


def stored_tolerance(data: Data) -> float | None:
    """Like :func:`stored_charge`."""
    return _setting(data, "laplacian_tolerance")


def stored_phase(data: Data) -> str | None:
    """The phase of the stored Laplacian, if there is one."""
    if "laplacian_phase" not in data:
        return "pair" if "laplacian_q" in data else None
    phase = data.laplacian_phase
    return phase if isinstance(phase, str) else phase[0]  # the two phases cannot be batched


def is_unnormalised(data: Data) -> bool:
    """Whether a Laplacian was stored with ``normalization=None``, for any item of a batch."""
    stored = data.get("laplacian_normalization", "sym")
    return "None" in ([stored] if isinstance(stored, str) else stored)


def operator(data: Data) -> MagneticOperator:
    is_exact = "laplacian_index" in data
    has_entries = is_exact or "laplacian_correction_index" in data
    if not has_entries and "laplacian_q" not in data:
        raise ValueError("No Laplacian is stored. Apply the MagneticLaplacian transform first.")
    incidence = data.incidence()
    if _was_edited(data, incidence):
        raise ValueError(
            "The hypergraph or its weights were edited after the Laplacian was stored. "
            "Apply MagneticLaplacian again."
        )
    if not has_entries:  # the step phase, or a sampled part of a hypergraph
        q, tolerance = stored_charge(data) or 0.0, stored_tolerance(data) or 0.0
        if math.isnan(q + tolerance):
            raise ValueError(
                "This operator takes one charge for a whole batch. Store all at one q."
            )
        if is_unnormalised(data):
            raise ValueError(ONLY_NORMALISED)
        phase = stored_phase(data) or "pair"
        return MagneticOperator.from_incidence(
            incidence, q=q, tolerance=tolerance, phase=phase, reuse=False
        )
    stem = "laplacian" if is_exact else "laplacian_correction"
    return MagneticOperator.from_stored(
        data[f"{stem}_index"],
        data[f"{stem}_weight"],
        incidence,
        correction=not is_exact,
        q=stored_charge(data),
        tolerance=0.0 if is_exact else stored_tolerance(data),
    )


def _setting(data: Data, key: str) -> float | None:
    if key not in data:
        return None
    values = {data[key]} if isinstance(data[key], str) else set(data[key])  # a batch has a list
    return float(values.pop()) if len(values) == 1 else math.nan


def _source_values(data: Data) -> Tensor:
    """``[I, 3]``: each incidence's hyperedge weight, EDVW and role."""
    index, weight = data.hyperedge_index, data.hyperedge_weight
    columns = (
        None if weight is None else weight[index[1].long()],
        data.incidence_weight,
        data.incidence_role,
    )
    absent = torch.full_like(index[0], -2, dtype=data.dtype)
    return torch.stack([absent if c is None else c.detach().to(data.dtype) for c in columns], dim=1)


def _was_edited(data: Data, incidence: Incidence) -> bool:
    if SOURCE_KEYS[0] in data:
        index, values = (data[key] for key in SOURCE_KEYS)
        now = _source_values(data).to(values.dtype)
        return not (
            torch.equal(index.long(), data.hyperedge_index.long()) and torch.equal(values, now)
        )
    if "laplacian_degree" not in data:
        return False
    # Files of version 0.1 record the degrees alone. Those miss a reversal, which flips each phase.
    then, walk = data.laplacian_degree, Walk.from_incidence(incidence)
    degree = walk.symmetric_degree().detach().float()
    if then.shape != degree.shape or not torch.allclose(then.to(degree), degree, rtol=1e-5):
        return True
    return _has_other_phases(data, walk)


def _has_other_phases(data: Data, walk: Walk) -> bool:
    is_exact, q = "laplacian_index" in data, stored_charge(data)
    stem = "laplacian" if is_exact else "laplacian_correction"
    index, imag = data[f"{stem}_index"], data[f"{stem}_weight"].imag
    if q is None or math.isnan(q) or not len(imag) or int(index.max()) >= walk.num_nodes:
        return False
    pairs, order = Pattern.sorted(index[0], index[1], (walk.num_nodes,) * 2)
    _, forward, backward = entries_at(walk.incidence, walk.pick_hyperedge, walk.pick_node, pairs)
    sine = (2 * math.pi * q * (forward - backward)).sin().detach()
    return bool((imag[order] * sine * (-1 if is_exact else 1) < -1e-6).any())

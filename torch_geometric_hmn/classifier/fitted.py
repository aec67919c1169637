"""What a fit learns."""

from dataclasses import dataclass

from torch import Tensor

from torch_geometric_hmn.classifier.blend import Blend
from torch_geometric_hmn.classifier.memory import Memory
from torch_geometric_hmn.classifier.networks import Networks
from torch_geometric_hmn.classifier.scaling import Scaling


@dataclass(frozen=True)
class Fitted:
    """``classes`` holds the class id of each column of scores: those with a labelled node."""

    scaling: Scaling
    memory: Memory
    networks: Networks
    blend: Blend
    classes: Tensor
    num_classes: int
    class_names: list[str] | None
    feature_names: list[str] | None
    phase: str
    tolerance: float
    history: dict[str, list[float]]
    validation_mask: Tensor
    validation_proba: Tensor

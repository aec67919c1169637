import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch

from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn import HopfieldMultiCategory

DATA = species_network(120, 5, labelled=0.4)
INPUT = {
    "y": DATA.y,
    "edge_index": DATA.edge_index,
    "mask": DATA.train_mask,
    "category": DATA.category,
}


def loaded(state, **settings):
    model = HopfieldMultiCategory(**settings)
    model.load_state_dict(state)
    return model


@pytest.mark.filterwarnings("ignore:.*fixed point")
@pytest.mark.parametrize(
    "settings",
    [
        {"normalize": False},
        {"beta": 0.1},
        {"max_sweeps": 1},
        {"method": "plain"},
        {"method": "plain", "normalize": False, "threshold": "category", "anneal_steps": 5},
    ],
)
def test_a_state_dict_carries_the_settings_and_the_order_of_updates(settings):
    model = HopfieldMultiCategory(**settings)
    expected = model(**INPUT, generator=torch.Generator().manual_seed(5))
    outer = torch.nn.ModuleList([HopfieldMultiCategory()])
    outer.load_state_dict(dict(torch.nn.ModuleList([model]).state_dict()))
    for restored in (loaded(model.state_dict()), loaded(model.state_dict(), **settings), outer[0]):
        assert torch.equal(restored.predict(**INPUT), expected) and repr(restored) == repr(model)


def test_settings_that_were_chosen_stay_or_raise():
    state = HopfieldMultiCategory(max_sweeps=50).fit(**INPUT).state_dict()
    model = loaded(state, max_sweeps=500, beta=0.1)
    assert (model.max_sweeps, model.beta) == (500, 0.1)
    model = loaded(state, normalize=False)
    with pytest.raises(ValueError, match="fitted with normalize=True"):
        model.predict(**INPUT)
    assert loaded(model.state_dict()).normalize
    assert torch.equal(
        model.fit(**INPUT).predict(), HopfieldMultiCategory(normalize=False)(**INPUT)
    )


def test_a_state_dict_without_settings_takes_the_model_s():
    model = HopfieldMultiCategory(normalize=False).fit(**INPUT)
    restored = loaded(dict(model.named_buffers()), normalize=False)
    assert torch.equal(restored.predict(**INPUT), model.predict())


def test_the_plain_form_needs_the_kinds_of_edge_of_its_fit():
    kinds = DATA.edge_index.sum(0) % 2
    model = HopfieldMultiCategory(method="plain").fit(**INPUT, edge_type=kinds)
    with pytest.raises(ValueError, match="fitted with 'edge_type'"):
        model.predict(**INPUT)


def arrays_in(value):
    if isinstance(value, np.ndarray):
        yield value
    for part in (
        value if isinstance(value, tuple | list) else getattr(value, "__dict__", {}).values()
    ):
        yield from arrays_in(part)


@pytest.mark.parametrize("structure", ["edge_index", "hyperedge_index"])
def test_the_kept_input_owns_its_memory(structure):
    """Sending a tensor to another process moves its values, and frees what a view points at."""
    given = INPUT | {"edge_index": None, structure: DATA.edge_index.int()}
    if structure == "edge_index":
        given |= {"edge_weight": torch.ones(DATA.num_edges).double(), "edge_type": DATA.edge_type}
    model = HopfieldMultiCategory().fit(**given)
    expected, kept = model.predict(), list(arrays_in(model._problem))
    assert len(kept) > 6
    for owner in kept:
        while isinstance(owner, np.ndarray):
            owner = owner.base
        assert owner is None
    sent = pickle.loads(ForkingPickler.dumps(model))
    assert torch.equal(model.predict(), expected) and torch.equal(sent.predict(), expected)

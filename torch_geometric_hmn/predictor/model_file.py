"""What a fit learns, and its layout in the model file."""

from dataclasses import dataclass
from functools import partial

from torch import Tensor

from torch_geometric_hmn.estimator import file_layout as stored
from torch_geometric_hmn.estimator.file_layout import Array, Contents, Field, Record, require
from torch_geometric_hmn.estimator.scaling import SCALING
from torch_geometric_hmn.operators.member_sets import KINDS
from torch_geometric_hmn.predictor import pool
from torch_geometric_hmn.predictor.columns import num_columns
from torch_geometric_hmn.predictor.evidence import widths
from torch_geometric_hmn.predictor.features import Components
from torch_geometric_hmn.predictor.forest import NUM_PARTS, Forests
from torch_geometric_hmn.predictor.members import SOURCES
from torch_geometric_hmn.predictor.network import Scorer
from torch_geometric_hmn.predictor.node_kinds import MAX_TYPES
from torch_geometric_hmn.predictor.pool_trial import RANKINGS, PoolResult
from torch_geometric_hmn.predictor.validation import VALIDATED_KINDS, Rehearsal

_MAX_CHANNELS = 2048  # of the network, and of the reduced features; a fit stays far below
_MAX_TREES = 1000


@dataclass(frozen=True)
class PoolModel:
    """What was learned from a pool.

    Args:
        forests: Grown on all hyperedges.
        result: Of a rehearsal on most of them.
        allows_unknown: Whether the trees saw candidates with unknown nodes. If not, they would
            take such a node for a dead end that the candidate closes.
    """

    forests: Forests
    result: PoolResult
    allows_unknown: bool


@dataclass(frozen=True)
class Fitted:
    """No part of it names a node.

    Args:
        is_directed: Whether the data had roles.
        components: How its features were reduced, if it had any.
        network: Trained on all hyperedges.
        validation: From a rehearsal on most of them.
        type_names: The types of node that the network tells apart.
        num_guessed_types: How many the hyperedges betrayed, if the data named none.
        pool: What was learned from a pool, if there was one.
        is_version_1: Such a model ignores types, times and reversibility, and by default near
            misses too.
    """

    is_directed: bool
    components: Components | None
    network: Scorer
    validation: Rehearsal
    type_names: list[str]
    num_guessed_types: int
    pool: PoolModel | None
    is_version_1: bool = False


def _blank_network(contents: Contents) -> Scorer:
    partners = Array("network.weight.partners", "float", "heads width width")
    heads, width, _ = partners.read(contents).shape
    require(0 < heads * width <= _MAX_CHANNELS, partners.name)
    return Scorer(*_widths(contents), heads, width)


def _widths(contents: Contents) -> tuple[int, int]:
    components, types = contents.sizes.get("components", 0), len(contents.fields["type_names"])
    require(components <= _MAX_CHANNELS, "features.mean")
    require(types <= MAX_TYPES, "type_names")
    return widths(components, types)


def _from_version_1(contents: Contents) -> None:
    lacking = {"type_names": [], "num_guessed_types": 0, "has_pool": False, "by_time": False}
    kinds = [kind for kind in contents.fields["slopes"] if kind != "neighbours"] or ["neighbours"]
    contents.fields |= lacking | {"from_version_1": True, "default_kinds": kinds, "cap": {}}


def _check(contents: Contents) -> None:
    fields = contents.fields
    kinds = fields["slopes"].keys()
    require(kinds and kinds <= set(KINDS), "slopes")
    for name in ("offsets", "own_auc"):
        require(fields[name].keys() == kinds, name)
    require(kinds <= fields["auc"].keys() <= set(VALIDATED_KINDS), "auc")
    require(set() < set(fields["default_kinds"]) <= kinds, "default_kinds")
    require(fields["cap"].keys() in (set(), {"slope", "offset"}), "cap")
    require(fields["weights_for_members"].keys() == set(SOURCES), "weights_for_members")
    if fields["has_features"]:
        require(fields["feature_source"] != "incidence", "feature_source")
        require(contents.tensors["features.basis"].numel(), "features.basis")
    if fields["has_pool"]:
        require(fields["pool_weights"].keys() == set(pool.SOURCES), "pool_weights")
        require(fields["pool_auc"].keys() == set(RANKINGS), "pool_auc")
        root, column = contents.tensors["forests.root"], contents.tensors["forests.column"]
        require(len(root) == NUM_PARTS and 0 < root.size(1) <= _MAX_TREES, "forests.root")
        require(
            0 <= column.min() <= column.max() < num_columns(*_widths(contents)), "forests.column"
        )
        share = contents.tensors["forests.share"]
        require(0 <= share.min() <= share.max() <= 1, "forests.share")


_on_host = partial(Array, convert=Tensor.numpy)
_POOL = Record(
    PoolModel,
    allows_unknown=Field("pool_has_unknown", bool),
    forests=Record(
        Forests,
        column=_on_host("forests.column", "index", "forks"),
        threshold=_on_host("forests.threshold", "float", "forks"),
        share=_on_host("forests.share", "float", "forks"),
        children=_on_host("forests.children", "index", "sides forks", ids_of="forks forks"),
        root=_on_host("forests.root", "index", "parts trees", ids_of=" forks" * NUM_PARTS),
    ),
    result=Record(
        PoolResult,
        size=Field("pool_size", int),
        count=Field("pool_validated", int),
        true_share=stored.number("pool_true_share", 0, 1),
        auc=stored.numbers("pool_auc"),
        weights=stored.numbers("pool_weights"),
    ),
)
_COMPONENTS = Record(
    Components,
    scaling=SCALING,
    basis=Array("features.basis", "float", "features components", convert=Tensor.cpu),
    center=Array("features.mean", "float", "components", convert=Tensor.cpu),
    names=stored.names("feature_names", optional=True),
)
_FITTED = Record(
    Fitted,
    is_directed=Field("directed", bool),
    components=stored.Maybe("has_features", _COMPONENTS),
    type_names=stored.names("type_names"),
    num_guessed_types=Field("num_guessed_types", int),
    is_version_1=Field("from_version_1", bool),
    pool=stored.Maybe("has_pool", _POOL),
    network=stored.Weights(_blank_network, "network.{}".format),
    validation=Record(
        Rehearsal,
        count=Field("num_validated", int),
        by_time=Field("by_time", bool),
        slopes=stored.numbers("slopes"),
        offsets=stored.numbers("offsets"),
        default_kinds=stored.names("default_kinds"),
        cap=stored.numbers("cap"),
        auc=stored.numbers("auc"),
        own_auc=stored.numbers("own_auc"),
        member_blend=stored.numbers("weights_for_members"),
        shortlisted=stored.number("shortlisted"),
    ),
)
LAYOUT = stored.Layout("HyperedgePredictor", 2, _FITTED, _check, migrations={1: _from_version_1})

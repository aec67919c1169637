"""What direction adds on directed data: the classifier, and single networks on the fly.

    python -m benchmarks.direction            run it again to resume

The recipe was chosen on the fly's splits of seeds 0 to 3 and on Wikipedia's validation masks.
These runs use seeds from 100, and Wikipedia's training and test masks.
"""

import copy
import logging
from functools import partial

import torch
import torch.nn.functional as F
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.common import methods
from benchmarks.common.data import DIRECTED, labelled_split, load
from benchmarks.common.ledger import Ledger, spread
from benchmarks.common.measure import table
from benchmarks.common.methods import classify
from benchmarks.common.options import FIRST_SEED, new_parser
from torch_geometric_hmn.classifier.classes import masked_labels
from torch_geometric_hmn.classifier.streams import Streams
from torch_geometric_hmn.datasets import direction_task, random_split
from torch_geometric_hmn.estimator.draws import Draws
from torch_geometric_hmn.nn import HyperMagConv, HyperMagNet
from torch_geometric_hmn.operators import MagneticOperator

GENERATED = "direction_task, 20 to 20"
HIDDEN, LAYERS, EPOCHS, HIDDEN_LABELS, DROPOUT = 64, 3, 300, 0.6, 0.3


def split(args, name: str, number: int):
    """The data, and its training and test masks."""
    seed = FIRST_SEED + number
    if name == GENERATED:
        data = direction_task(size=20, seed=seed)
        return data, *random_split(data.num_nodes, (0.8, 0.2), seed)
    data = load(name, args.data)
    if "test_mask" in data:
        return data, data.train_mask[:, number], data.test_mask[:, number]
    return data, *labelled_split(data, 0.5, seed)


def without_direction(data, mask, seed):
    data = copy.copy(data)
    data.incidence_role = None
    return classify(data, mask, seed, q=0.0)


def features_only(data, mask, seed):
    """Logistic regression; without features, the commonest class."""
    if data.x is None:
        return data.y[mask].mode().values.expand(data.num_nodes)
    return methods.logistic_regression(data, mask)


def trees(data, mask, seed):
    """Extra trees on the degrees, and on the classes' shares up and down stream."""
    labels, classes = masked_labels(data, mask, data.get("group"))
    x = Streams.of(data.incidence()).flow(labels, Draws(seed, mask.device)).cpu()
    model = ExtraTreesClassifier(200, random_state=seed)
    model.fit(x[labels.nodes.cpu()], labels.targets.argmax(1).cpu())
    return classes.ids[model.predict(x)]


class LabelNetwork(torch.nn.Module):
    """Layers with rows at unit length, and the maximum over them."""

    def __init__(self, num_classes: int, **phase) -> None:
        super().__init__()
        widths = [num_classes, *[HIDDEN] * (LAYERS - 1)]
        self.convs = torch.nn.ModuleList(HyperMagConv(width, HIDDEN, **phase) for width in widths)
        self.output = torch.nn.Linear(HIDDEN, num_classes)

    def forward(self, x, incidence):
        layers = [x := F.normalize(conv(x, incidence).relu()) for conv in self.convs]
        return self.output(F.dropout(torch.stack(layers).amax(0), DROPOUT, self.training))


def label_network(data, mask, seed, **phase):
    """Its input is the visible labels. Each step hides some groups', and is scored on those."""
    count, incidence = methods.num_classes(data), data.incidence()
    x = F.one_hot(data.y.clamp(min=0), count).float() * mask.unsqueeze(1)
    model = LabelNetwork(count, **phase).to(mask.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    for _ in range(EPOCHS):
        hidden = mask & (torch.rand(data.num_nodes, device=mask.device) < HIDDEN_LABELS)[data.group]
        optimizer.zero_grad()
        logits = model(x * ~hidden.unsqueeze(1), incidence)
        F.cross_entropy(logits[hidden], data.y[hidden]).backward()
        optimizer.step()
    return model.eval()(x, incidence).argmax(1)


def hypermagnet(data, mask, seed, **phase):
    operator = MagneticOperator.from_incidence(data.incidence(), **phase)
    model = HyperMagNet(data.num_features, 16, 2, methods.num_classes(data), **phase)
    return methods.train(model, (data.x, operator), data.y, mask, 300, lr=0.02)


def network(data, mask, seed, **phase):
    return (label_network if data.x is None else hypermagnet)(data, mask, seed, **phase)


SETS, NETWORK_SETS = (*DIRECTED, GENERATED), ("fly", GENERATED)
METHODS = {
    "default call": (classify, SETS),
    "the same without direction": (without_direction, SETS),
    "features only": (features_only, SETS),
    "extra trees, up and down stream apart": (trees, DIRECTED),
    "one network, step phase": (partial(network, phase="step"), NETWORK_SETS),
    "one network, pair phase": (partial(network, phase="pair"), NETWORK_SETS),
    "one network, q = 0": (partial(network, q=0.0), NETWORK_SETS),
}


def run(args, method: str, name: str, number: int) -> float:
    data, train, test = (part.to(args.device) for part in split(args, name, number))
    torch.manual_seed(seed := FIRST_SEED + number)
    return methods.accuracy(METHODS[method][0](data, train, seed), data.y, test)


def main(arguments: list[str] | None = None) -> None:
    parser = new_parser(__doc__, resumes=True)
    parser.add_argument("--splits", type=int, choices=range(1, 11), default=10, metavar="N")
    args = parser.parse_args(arguments)
    logging.getLogger("torch_geometric_hmn").setLevel(logging.ERROR)
    torch.set_flush_denormal(True)
    runs = [(method, name) for method, (_, names) in METHODS.items() for name in names]
    keys = [(*start, number) for number in range(args.splits) for start in runs]
    ledger = Ledger(args.out / "direction.jsonl")
    ledger.complete(keys, partial(run, args))
    rows = [
        [method, *(spread(ledger.of(keys, method, name)) for name in SETS)] for method in METHODS
    ]
    print(table(["accuracy, %", *SETS], rows))


if __name__ == "__main__":
    main()

"""Train HyperMagNet on handwritten digits, with no download.

Each of scikit-learn's 1,797 digits is a node, and its ten nearest neighbours
are a hyperedge. HGNN and PyG's HypergraphConv get the same split, size and
training, and each model is tested at its best epoch on the validation nodes.
"""

import argparse

from torch_geometric_hmn.cli.common import at_least, format_table

EXAMPLE = "hmn demo --epochs 50"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--epochs", type=at_least(1), default=100, help="default: 100")
    parser.add_argument("--seed", type=at_least(0), default=0, help="for the split and the weights")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn.cli import digits

    data = digits.load(args.seed).to(args.device)
    print(
        f"Digits: {data.num_nodes:,} nodes and {data.num_hyperedges:,} hyperedges; "
        f"{data.train_mask.sum():,} nodes to train, {data.val_mask.sum():,} to validate, "
        f"{data.test_mask.sum():,} to test",
        flush=True,
    )
    rows = [
        (name, f"{digits.test_accuracy(name, data, args.epochs, args.seed):.1%}")
        for name in digits.MODELS
    ]
    print(format_table(("model", "test accuracy"), rows))

"""Train HyperMagNet on a task without direction and on one with it, with no download.

First, each of scikit-learn's 1,797 digits is a node, and its ten nearest
neighbours are a hyperedge. Second, generated hyperedges lead from 20 nodes to 20
others, and a node's class is the feature that rises most along them. The models
get the same split, size and training, and are tested at their best epoch on the
validation nodes.
"""

import argparse

from torch_geometric_hmn.cli.common import at_least
from torch_geometric_hmn.utils.text import format_table

EXAMPLE = "hmn demo --epochs 50"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--epochs", type=at_least(1), default=100, help="default: 100")
    parser.add_argument("--seed", type=at_least(0), default=0, help="for the split and the weights")


def run(args: argparse.Namespace) -> None:
    from torch_geometric_hmn.cli import demo_tasks

    for task in demo_tasks.TASKS:
        data = demo_tasks.with_split(task.load(args.seed), args.seed).to(args.device)
        print(
            f"{task.title}: {data.num_nodes:,} nodes and {data.num_hyperedges:,} hyperedges; "
            f"{data.train_mask.sum():,} nodes to train, {data.val_mask.sum():,} to validate, "
            f"{data.test_mask.sum():,} to test",
            flush=True,
        )
        rows = []
        for name in task.models:
            accuracy, seconds = demo_tasks.train(task, name, data, args.epochs, args.seed)
            rows.append((name, f"{accuracy:.1%}", f"{seconds:.2f}"))
        print(format_table(("model", "test accuracy", "seconds"), rows), end="\n\n", flush=True)

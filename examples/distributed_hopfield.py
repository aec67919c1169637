"""Shards HoMCat's classes over processes, which gives exactly the scores of one process.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/distributed_hopfield.py

On several machines add torchrun's --nnodes and --node-rank, and the first machine's address.
Every rank holds the whole network and its own columns of the labels.
"""

import argparse

import torch
import torch.distributed as dist

from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.nn import HopfieldMultiCategory
from torch_geometric_hmn.utils.paths import atomic_write


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", type=int, default=5000)
    parser.add_argument("--classes", type=int, default=100)
    parser.add_argument("--method", choices=("walks", "plain"), default="walks")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="where rank 0 saves the [nodes, classes] scores")
    args = parser.parse_args()

    dist.init_process_group("gloo")
    rank, num_ranks = dist.get_rank(), dist.get_world_size()
    data = species_network(args.families, args.classes)

    # Dealt out in turn, since neighbouring classes tend to be alike in size, and so in cost.
    own = HopfieldMultiCategory(method=args.method)(
        data.y[:, rank::num_ranks],
        data.edge_index,
        data.train_mask,
        category=data.category,
        generator=torch.Generator().manual_seed(args.seed),  # the same on every rank
    )

    if rank > 0:
        dist.send(own, dst=0)
    else:
        scores = torch.empty(data.y.shape)
        scores[:, ::num_ranks] = own
        for source in range(1, num_ranks):
            part = torch.empty(scores[:, source::num_ranks].shape)
            dist.recv(part, src=source)
            scores[:, source::num_ranks] = part
        called, truth = scores[~data.train_mask] > 0, data.y[~data.train_mask]
        f_score = 2 * (called & truth).sum() / (called.sum() + truth.sum())
        print(f"{args.classes} classes on {num_ranks} ranks: F {f_score:.3f} on unlabelled nodes")
        if args.out:
            with atomic_write(args.out) as file:
                torch.save(scores, file)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

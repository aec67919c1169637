"""Trains HyperMagNet on sampled batches under DDP, and resumes after a worker dies.

    torchrun --nproc-per-node 2 --max-restarts 3 examples/distributed_training.py run.pt

For several machines add torchrun's --nnodes and --rdzv-endpoint, and put the checkpoint on
storage that they share. Every rank holds the hypergraph and takes its share of each step's seeds.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader, layerwise_inference
from torch_geometric_hmn.nn import HyperMagNet, LearnableCharge
from torch_geometric_hmn.utils.paths import atomic_write

NUM_CLASSES = 4


def planted_hypergraph(num_nodes: int) -> IncidenceData:
    """Noisy features, and hyperedges of five nodes of one class. Put your own data here."""
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(num_nodes) % NUM_CLASSES
    members = torch.randint(num_nodes // NUM_CLASSES, (num_nodes, 5), generator=generator)
    nodes = (members * NUM_CLASSES + y[:, None]).view(-1)
    return IncidenceData(
        x=torch.eye(16)[y] + torch.randn(num_nodes, 16, generator=generator),
        hyperedge_index=torch.stack([nodes, torch.arange(num_nodes).repeat_interleave(5)]),
        incidence_weight=torch.rand(len(nodes), generator=generator),
        y=y,
        train_mask=torch.arange(num_nodes) < num_nodes // 2,
    )


def share_of_steps(num_seeds: int, batch_size: int, epoch: int) -> list[tuple[list[int], float]]:
    """This rank's seeds for each step, and the factor that makes DDP's mean the batch's mean."""
    rank, world_size = dist.get_rank(), dist.get_world_size()
    order = torch.randperm(num_seeds, generator=torch.Generator().manual_seed(epoch))
    return [
        (batch[rank::world_size].tolist(), world_size / len(batch))
        for batch in order.split(batch_size)
    ]


def train(args: argparse.Namespace, device: torch.device) -> None:
    data = planted_hypergraph(args.nodes)
    torch.manual_seed(0)
    model = HyperMagNet(data.num_features, 32, 2, NUM_CLASSES, q=LearnableCharge(), tolerance=0.01)
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.01)
    first_epoch = 0
    if args.checkpoint.exists():
        state = torch.load(args.checkpoint, map_location=device, weights_only=True)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        first_epoch = state["epoch"] + 1
        print(f"rank {dist.get_rank()}: resuming at epoch {first_epoch}", flush=True)
    parallel = DistributedDataParallel(model)

    steps: list[list[int]] = []  # refilled each epoch, so that the sampler is built once
    loader = HypergraphNeighborLoader(
        data, [args.fan_out] * 2, data.train_mask, batch_sampler=steps, cache_dir=args.cache_dir
    )
    for epoch in range(first_epoch, args.epochs):
        # Seeding by epoch makes a resumed run draw what an unbroken one would.
        torch.manual_seed(epoch * dist.get_world_size() + dist.get_rank())
        steps[:], factors = zip(*share_of_steps(len(loader.dataset), args.batch_size, epoch))
        for batch, factor in zip(loader, factors):
            optimizer.zero_grad()
            (factor * summed_loss(parallel, batch.to(device))).backward()
            optimizer.step()
        if dist.get_rank() == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            with atomic_write(args.checkpoint) as file:
                torch.save({**state, "epoch": epoch}, file)
            print(f"epoch {epoch} saved", flush=True)
    if dist.get_rank() == 0:
        correct = layerwise_inference(model, data).argmax(1) == data.y
        print(f"test accuracy {correct[~data.train_mask].float().mean():.3f}")


def summed_loss(model: torch.nn.Module, batch: IncidenceData) -> Tensor:
    logits = model(batch.x, batch.hyperedge_index)[: batch.batch_size]
    return torch.nn.functional.cross_entropy(logits, batch.y[: batch.batch_size], reduction="sum")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--cache-dir", help="where a machine's ranks share the loader's tables")
    parser.add_argument("--nodes", type=int, default=20_000)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=512, help="seeds per step, on all ranks")
    parser.add_argument("--fan-out", type=int, default=10)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    args = parser.parse_args()
    device = torch.device("cpu")
    if args.device == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # torchrun's store outlives a restart; without a prefix, ranks would read dead peers' addresses.
    store, rank, world_size = next(dist.rendezvous("env://"))
    store = dist.PrefixStore(f"attempt {os.environ['TORCHELASTIC_RESTART_COUNT']}", store)
    backend = "nccl" if args.device == "cuda" else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=world_size)
    train(args, device)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

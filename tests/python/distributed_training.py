"""Run by torchrun: each process trains on its half of a batch, beside a model that sees it all."""

import copy
import gc
import sys
from pathlib import Path

import torch
from torch import distributed, nn
from torch_checks import assert_close, kernel_calls, small_resnet

from convkit.torch import accelerate


def train(model, batches):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for x in batches:
        optimiser.zero_grad()
        model(x).square().mean().backward()
        optimiser.step()


def compare(rank):
    start = small_resnet().eval()  # so that batch norm does not depend on how the batch is split
    plain, batches = copy.deepcopy(start), torch.randn(3, 4, 3, 8, 8)
    model = nn.parallel.DistributedDataParallel(accelerate(copy.deepcopy(start)))

    train(plain, batches)
    with kernel_calls() as calls:
        train(model, batches[:, rank::2])
    for first, theirs, mine in zip(*(m.parameters() for m in (start, plain, model)), strict=True):
        assert_close(mine - first, theirs - first, 1e-3)
    Path(sys.argv[1], f"rank{rank}").write_text(str(len(calls)))


distributed.init_process_group("gloo")
compare(distributed.get_rank())
gc.collect()  # gloo aborts if a model still holds its threads when the interpreter ends
distributed.barrier()
distributed.destroy_process_group()

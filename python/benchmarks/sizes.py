"""Times a model's first call at each of several sizes, and shows the memory that stays."""

import argparse
import copy
import time

import torch
from networks import network

from convkit.torch import accelerate, summary

SHAPES = [(1, 224, 224), (1, 320, 320), (1, 512, 512), (1, 640, 480), (1, 800, 1216)]
SHAPES += [(1, 1080, 1920), (1, 97, 131), (8, 224, 224)]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="resnet18")
    parser.add_argument("--channels-last", action="store_true")
    options = parser.parse_args()
    layout = torch.channels_last if options.channels_last else torch.contiguous_format
    eager = network(options.model).make().eval().to(memory_format=layout)
    fast = accelerate(copy.deepcopy(eager), inference=True)
    weights = sum(parameter.nbytes for parameter in eager.parameters())
    print(f"{'first call, ms':16}{'eager':>9}{'convkit':>9}  packed, in weights")
    for batch, height, width in SHAPES:
        x = torch.randn(batch, 3, height, width).contiguous(memory_format=layout)
        line = f"{f'{batch}x{height}x{width}':16}"
        for model in (eager, fast):
            start = time.perf_counter()
            model(x)
            line += f"{(time.perf_counter() - start) * 1e3:9.1f}"
        print(f"{line}{summary(fast).kept_bytes / weights:9.2f}", *summary(fast).notes)


if __name__ == "__main__":
    main()

"""Fits the judge of spots to the files that `examples.py` wrote. The first file is held out."""

import argparse
from pathlib import Path

import numpy as np
import torch
from examples import SCALE
from torch import nn

from mailprint.retrieval.fingerprint.judge import CHANGED, CONVOLUTIONS, HIDDEN, SAME, SIDE, registered

_BATCH = 256


def network() -> nn.Sequential:
    layers: list[nn.Module] = []
    channels, size = 4, SIDE
    for side, stride, width in CONVOLUTIONS:
        layers += [nn.Conv2d(channels, width, side, stride), nn.BatchNorm2d(width), nn.ReLU()]
        channels, size = width, (size - side) // stride + 1
    layers += [nn.Conv2d(channels, HIDDEN, size), nn.BatchNorm2d(HIDDEN), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(HIDDEN, 3, 1), nn.Flatten()).to(memory_format=torch.channels_last)


def load(path: Path) -> tuple[torch.Tensor, torch.Tensor]:
    with np.load(path) as file:
        middles = registered(file["patches"] / np.float32(SCALE))
        return torch.from_numpy((middles * SCALE + 0.5).astype(np.uint8)), torch.from_numpy(file["labels"]).long()


def logits(model: nn.Sequential, patches: torch.Tensor) -> torch.Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        return model(patches.permute(0, 3, 1, 2).bfloat16() / SCALE).float()


def save(model: nn.Sequential, path: Path) -> None:
    """Folds each normalisation into its convolution, with weights in the order of the matcher's windows."""
    layers = [nn.utils.fuse_conv_bn_eval(model[index], model[index + 1]) for index in range(0, len(model) - 2, 3)]
    arrays = {}
    for number, layer in enumerate([*layers, model[-2]]):
        arrays[f"weight{number}"] = layer.weight.detach().permute(2, 3, 1, 0).flatten(0, 2).half().numpy()
        arrays[f"bias{number}"] = layer.bias.detach().numpy()
    np.savez(path, **arrays)


def report(model: nn.Sequential, patches: torch.Tensor, labels: torch.Tensor) -> str:
    with torch.no_grad():
        out = torch.cat([logits(model, batch) for batch in patches.split(_BATCH)])
    odds = torch.logit(out.double().softmax(1)[:, CHANGED])
    alarms, misses = (odds[labels == SAME] > 0).float().mean(), (odds[labels == CHANGED] < 0).float().mean()
    return (
        f"loss {nn.functional.cross_entropy(out, labels):.4f}, false alarms {alarms:.2%}, missed changes {misses:.2%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    first, *rest = (load(path) for path in sorted(arguments.folder.glob("*.npz")))
    patches, labels = (torch.cat(part) for part in zip(*rest, strict=True))
    model, steps = network(), len(labels) // _BATCH
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=arguments.epochs * steps, pct_start=0.1)
    for epoch in range(arguments.epochs):
        model.train()
        for batch in torch.randperm(len(labels)).split(_BATCH)[:steps]:
            mirrored = patches[batch].flip([axis for axis in (1, 2) if torch.rand(()) < 0.5])
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits(model, mirrored), labels[batch]).backward()
            optimiser.step()
            schedule.step()
        model.eval()
        print(f"epoch {epoch + 1}: {report(model, *first)}", flush=True)
        save(model, arguments.weights)


if __name__ == "__main__":
    main()

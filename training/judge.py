"""Fits the spot network."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from mailprint.record.arrays import Pixels
from mailprint.retrieval.fingerprint.measure.judge import CHANGED, CONVOLUTIONS, HIDDEN, SAME
from mailprint.retrieval.fingerprint.measure.patches import CHANNELS, SIDE
from mailprint.runtime.parallel import in_parallel
from training.spots import SCALE, SLIGHTLY_CHANGED, examples

_BATCH, _STEPS = 256, 2000  # steps of a round
_EASY, _HARD = 0.012, 0.12  # losses
_THREADS = 2  # their number changes the order of sums, and so the result
_HELD_OUT = 0.03
_LOOK_WEIGHT = 0.15
_SLIGHT_WEIGHT = 2.5  # such changes are few among the examples, and the ones that misdeliver


def network() -> nn.Sequential:
    layers: list[nn.Module] = []
    channels, size = CHANNELS, SIDE
    for side, stride, width in CONVOLUTIONS:
        layers += [nn.Conv2d(channels, width, side, stride), nn.BatchNorm2d(width), nn.ReLU()]
        channels, size = width, (size - side) // stride + 1
    layers += [nn.Conv2d(channels, HIDDEN, size), nn.BatchNorm2d(HIDDEN), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(HIDDEN, 6, 1), nn.Flatten())


def collect(seed: int, mailings: int) -> tuple[Pixels, Pixels]:
    found = [pair for pairs in in_parallel(partial(examples, seed), mailings) for pair in pairs]
    return np.concatenate([patches for patches, _ in found]), np.concatenate([labels for _, labels in found])


def _logits(model: nn.Sequential, patches: torch.Tensor) -> torch.Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        logits: torch.Tensor = model(patches.permute(0, 3, 1, 2).bfloat16() / SCALE)
    return logits.float()


def _losses(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    entropy = partial(nn.functional.cross_entropy, reduction="none")
    is_slight = labels[:, 0] == SLIGHTLY_CHANGED
    losses = entropy(logits[:, :3], labels[:, 0].masked_fill(is_slight, CHANGED))
    return torch.where(is_slight, _SLIGHT_WEIGHT * losses, losses) + _LOOK_WEIGHT * entropy(logits[:, 3:], labels[:, 1])


def _report(model: nn.Sequential, patches: torch.Tensor, labels: torch.Tensor) -> str:
    with torch.no_grad():
        logits = torch.cat([_logits(model, batch) for batch in patches.split(_BATCH)])
    is_changed = logits[:, :3].softmax(1)[:, CHANGED] > 0.5
    alarms, noticed, slight = (
        is_changed[labels[:, 0] == label].float().mean() for label in (SAME, CHANGED, SLIGHTLY_CHANGED)
    )
    return (
        f"loss {_losses(logits, labels).mean():.4f}, false alarms {alarms:.2%}, "
        f"missed changes {1 - noticed:.2%}, missed slight changes {1 - slight:.2%}"
    )


def fit(all_patches: Pixels, all_labels: Pixels, seed: int, rounds: int) -> tuple[nn.Sequential, str]:
    """The network, and how it does on the first few mailings, which it is not fitted to."""
    torch.manual_seed(seed)
    torch.set_num_threads(_THREADS)
    patches, labels = torch.from_numpy(all_patches), torch.from_numpy(all_labels).long()
    held_out = int(_HELD_OUT * len(labels))
    model, report = network(), ""
    model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=rounds * _STEPS, pct_start=0.1)
    last_losses = torch.full((len(labels) - held_out,), _HARD)
    for number in range(rounds):
        # Most spots are easy, and teach nothing. Hard ones are drawn more often, and count for that much less.
        chances = last_losses.clamp(_EASY, _HARD)
        drawn = torch.multinomial(chances, _STEPS * _BATCH, replacement=True)
        weights = chances.mean() / chances
        model.train()
        for batch in drawn.view(_STEPS, _BATCH):
            mirrored = patches[held_out + batch].flip([axis for axis in (1, 2) if torch.rand(()) < 0.5])
            losses = _losses(_logits(model, mirrored), labels[held_out + batch])
            optimiser.zero_grad()
            torch.autograd.backward((losses * weights[batch]).mean())
            optimiser.step()
            schedule.step()
            last_losses[batch] = losses.detach()
        model.eval()
        report = _report(model, patches[:held_out], labels[:held_out])
        print(f"spot network, round {number + 1}: {report}", flush=True)
    return model, report


def sample(model: nn.Sequential, patches: Pixels) -> dict[str, Pixels]:
    """A few examples with the model's own outputs, to which a test holds the matcher's."""
    chosen = patches[:: len(patches) // 24 + 1]
    with torch.no_grad():
        logits = model(torch.from_numpy(chosen).permute(0, 3, 1, 2) / SCALE)
    return {"patches": chosen, "scale": np.array(SCALE), "logits": logits.numpy()}


def save(model: nn.Sequential, path: Path) -> None:
    """Folds each normalisation into its convolution, with weights in the order of the matcher's windows."""
    convolutions = [layer for layer in model if isinstance(layer, nn.Conv2d)]
    normalisations = [layer for layer in model if isinstance(layer, nn.BatchNorm2d)]
    layers = [*map(nn.utils.fuse_conv_bn_eval, convolutions, normalisations, strict=False), convolutions[-1]]
    arrays = {}
    for number, layer in enumerate(layers):
        assert layer.bias is not None
        arrays[f"weight{number}"] = layer.weight.detach().permute(2, 3, 1, 0).flatten(0, 2).half().numpy()
        arrays[f"bias{number}"] = layer.bias.detach().numpy()
    np.savez(path, allow_pickle=False, **arrays)

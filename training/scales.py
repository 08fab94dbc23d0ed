"""Fits the scales: the model that `mailprint.retrieval.fingerprint.weigh` runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mailprint.evaluate.parallel import in_parallel
from mailprint.record.arrays import Pixels
from mailprint.retrieval.fingerprint.decide import MATCH
from mailprint.retrieval.fingerprint.inputs import DIRECTIONS, Head, inputs_of, spot_inputs
from training.pairs import Pair, examples

_RATE, _DECAY = 2e-2, 0.1
_WEIGHT_OF_OTHERS = 0.5  # the examples have far more look-alikes that were never stored than a centre does
_LEAST_WEIGHT_OF_A_CHANGE = 0.65  # a spot's doubt grows at least this much with its log-odds, in any setting
_UNITS = 48
_BATCH = 256
_HELD_OUT = 0.1
_JITTER = 0.15  # in standard deviations of each input, so that no fine detail of the simulator can be learned


@dataclass(frozen=True)
class Batch:
    regions: Tensor
    supports: Tensor
    spots: Tensor
    faces: Tensor
    region_owners: Tensor
    spot_owners: Tensor
    """The number of the pair that each row belongs to."""
    is_same: Tensor
    weights: Tensor

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Batch":
        regions, supports, faces = zip(*(inputs_of(pair.evidence) for pair in pairs), strict=True)
        spots = [np.concatenate([spot_inputs(region) for region in pair.evidence.regions]) for pair in pairs]
        owners = (np.repeat(np.arange(len(pairs)), [len(rows) for rows in table]) for table in (regions, spots))
        arrays = (
            *map(np.concatenate, (regions, supports, spots, faces)),
            *owners,
            *np.array(
                [(pair.is_same, pair.weight * (1 if pair.is_same else _WEIGHT_OF_OTHERS)) for pair in pairs], np.float32
            ).T.copy(),
        )
        return cls(*map(torch.from_numpy, arrays))


class MonotoneHead(nn.Module):
    def __init__(self, head: Head, inputs: Tensor, start: float) -> None:
        super().__init__()
        self.directions = torch.tensor(list(DIRECTIONS[head].values()))
        self.direct = torch.tensor([_LEAST_WEIGHT_OF_A_CHANGE * (name == "CHANGED") for name in DIRECTIONS[head]])
        is_measured = inputs.any(0)  # the support is not known yet
        self.mean = torch.where(is_measured, inputs.mean(0), 1)
        self.deviation = torch.where(is_measured, inputs.std(0).clamp(0.15), 0.7)
        self.first, self.second, self.last = (
            nn.Linear(len(self.mean), _UNITS),
            nn.Linear(_UNITS, _UNITS),
            nn.Linear(_UNITS, 1),
        )
        with torch.no_grad():
            self.second.weight.mul_(0.5)
            self.last.weight.mul_(0.3)
            self.last.bias.fill_(start)
            self.first.weight.copy_(
                torch.where(self.directions == 0, self.first.weight, self.first.weight.abs() * self.directions)
            )
            self.second.weight.abs_()
            self.last.weight.abs_()
        self.hold_to_directions()

    @torch.no_grad()
    def hold_to_directions(self) -> None:
        self.first.weight.mul_(self.first.weight * self.directions >= 0)
        self.second.weight.clamp_(min=0)
        self.last.weight.clamp_(min=0)

    def forward(self, inputs: Tensor) -> Tensor:
        values = (inputs - self.mean) / self.deviation
        if self.training:
            values = values + _JITTER * torch.randn_like(values)
        for layer in (self.first, self.second):
            up, down = layer(values).chunk(2, dim=1)
            values = torch.cat([up.clamp(min=0), down.clamp(max=0)], dim=1)
        return nn.functional.softplus(self.last(values)[:, 0] + inputs @ self.direct)

    def arrays(self) -> list[Tensor]:
        """With the scaling of the inputs folded into the first layer."""
        first = self.first.weight / self.deviation
        layers = (
            (first, self.first.bias - first @ self.mean),
            (self.second.weight, self.second.bias),
            (self.last.weight, self.last.bias),
        )
        return [array.detach().contiguous() for weight, bias in layers for array in (weight.T, bias)] + [self.direct]


class Model(nn.Module):
    def __init__(self, sample: Batch) -> None:
        super().__init__()
        self.spot, self.face = MonotoneHead("spot", sample.spots, -6), MonotoneHead("face", sample.faces, -3)
        self.region, self.support = (
            MonotoneHead("region", sample.regions, -5),
            MonotoneHead("support", sample.supports, -1),
        )

    def heads(self) -> dict[Head, MonotoneHead]:
        return {"spot": self.spot, "region": self.region, "face": self.face, "support": self.support}

    def forward(self, batch: Batch) -> Tensor:
        def summed(values: Tensor, owners: Tensor) -> Tensor:
            return torch.zeros(len(batch.is_same)).index_add(0, owners, values)

        support = summed(self.support(batch.supports), batch.region_owners).log1p()[:, None]
        regions = torch.cat([batch.regions[:, :-1], support[batch.region_owners]], dim=1)
        doubt = summed(self.region(regions), batch.region_owners) + summed(self.spot(batch.spots), batch.spot_owners)
        doubt = doubt + self.face(torch.cat([batch.faces[:, :-1], support], dim=1))
        return -doubt - torch.log(1e-9 - torch.expm1(-doubt))


def collect(seed: int, days: int) -> list[Pair]:
    return [pair for pairs in in_parallel(partial(examples, seed), days, jobs_to_a_process=1) for pair in pairs]


def _report(model: Model, batch: Batch) -> str:
    with torch.no_grad():
        log_odds, is_same = model(batch), batch.is_same > 0
    loss, named = (
        nn.functional.binary_cross_entropy_with_logits(log_odds, batch.is_same, batch.weights),
        log_odds >= MATCH,
    )
    return (
        f"loss {loss:.4f}, {named[is_same].sum()} of {is_same.sum()} true letters "
        f"and {named[~is_same].sum()} of {(~is_same).sum()} others reach the odds of a match"
    )


def fit(pairs: Sequence[Pair], seed: int, epochs: int) -> tuple[Model, str]:
    """The model, and how it does on the first few days, which it is not fitted to."""
    torch.manual_seed(seed)
    held_out = int(_HELD_OUT * len(pairs))
    order = (held_out + torch.randperm(len(pairs) - held_out)).split(_BATCH)
    batches = [Batch.of([pairs[index] for index in numbers.tolist()]) for numbers in order]
    model, unseen, report = Model(Batch.of(pairs[:: len(pairs) // 3000 + 1])), Batch.of(pairs[:held_out]), ""
    decaying, others = (
        [each for each in model.parameters() if (each.ndim == 2) == is_matrix] for is_matrix in (True, False)
    )
    optimiser = torch.optim.AdamW(
        [{"params": decaying, "weight_decay": _DECAY}, {"params": others, "weight_decay": 0}], fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=epochs * len(batches), pct_start=0.1)
    for epoch in range(epochs):
        model.train()
        for number in torch.randperm(len(batches)).tolist():
            optimiser.zero_grad()
            batch = batches[number]
            torch.autograd.backward(
                nn.functional.binary_cross_entropy_with_logits(model(batch), batch.is_same, batch.weights)
            )
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            schedule.step()
            for head in model.heads().values():
                head.hold_to_directions()
        model.eval()
        report = _report(model, unseen)
        print(f"scales, epoch {epoch + 1}: {report}", flush=True)
    return model, report


def sample(model: Model, pairs: Sequence[Pair]) -> dict[str, Pixels]:
    """A few examples with the model's own outputs, to which a test holds the matcher's."""
    batch = Batch.of(pairs[:: len(pairs) // 16 + 1])
    with torch.no_grad():
        return {name: values.numpy() for name, values in (vars(batch) | {"log_odds": model(batch)}).items()}


def save(model: Model, path: Path) -> None:
    arrays = {
        f"{name}{number}": array for name, head in model.heads().items() for number, array in enumerate(head.arrays())
    }
    np.savez(path, allow_pickle=False, **{name: array.numpy() for name, array in arrays.items()})

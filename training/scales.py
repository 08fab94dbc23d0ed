"""Fits the scales: the model that `mailprint.retrieval.fingerprint.weigh` runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mailprint.record.arrays import Pixels
from mailprint.retrieval.fingerprint.decide import MATCH
from mailprint.retrieval.fingerprint.inputs import DIRECTIONS, Head, inputs_of, spot_inputs
from mailprint.runtime.parallel import in_parallel
from training.pairs import Pair, examples

_RATE, _DECAY = 2e-2, 0.05
_LEAST_WEIGHT_OF_A_CHANGE = 1.1  # a spot's doubt grows at least this much with its log-odds, in any setting
_MEMBERS, _UNITS = 6, 48
_BATCH = 256
_HELD_OUT = 0.1
_JITTER = 0.12  # in standard deviations of each input, so that no fine detail of the simulator can be learned


@dataclass(frozen=True)
class Batch:
    regions: Tensor
    spots: Tensor
    faces: Tensor
    siblings: Tensor
    region_owners: Tensor
    spot_owners: Tensor
    """The number of the pair that each row belongs to."""
    is_same: Tensor
    fit_weights: Tensor
    is_to_be_named: Tensor
    name_weights: Tensor

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Batch:
        regions, faces, siblings = zip(*(inputs_of(pair.evidence) for pair in pairs), strict=True)
        spots = [np.concatenate([spot_inputs(region) for region in pair.evidence.regions]) for pair in pairs]
        owners = (np.repeat(np.arange(len(pairs)), [len(rows) for rows in table]) for table in (regions, spots))
        truths = [(pair.is_same, pair.fit_weight, pair.is_to_be_named, pair.name_weight) for pair in pairs]
        tables = map(np.concatenate, (regions, spots, faces, siblings))
        return cls(*map(torch.from_numpy, (*tables, *owners, *np.array(truths, np.float32).T.copy())))


class MonotoneHead(nn.Module):
    def __init__(self, head: Head, inputs: Tensor, start: float) -> None:
        super().__init__()
        self.directions = torch.tensor(list(DIRECTIONS[head].values()))
        self.direct = torch.tensor([_LEAST_WEIGHT_OF_A_CHANGE * (name == "CHANGED") for name in DIRECTIONS[head]])
        self.mean, self.deviation = inputs.mean(0), inputs.std(0).clamp(0.15)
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


class Member(nn.Module):
    def __init__(self, sample: Batch) -> None:
        super().__init__()
        self.spot, self.face = MonotoneHead("spot", sample.spots, -6), MonotoneHead("face", sample.faces, -3)
        self.sibling = MonotoneHead("sibling", sample.siblings, -4)
        self.region = MonotoneHead("region", sample.regions, -5)

    def heads(self) -> dict[Head, MonotoneHead]:
        return {"spot": self.spot, "region": self.region, "face": self.face, "sibling": self.sibling}

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The doubt that the query shows the letter or its twin, and that it shows the letter itself."""

        def summed(values: Tensor, owners: Tensor) -> Tensor:
            return torch.zeros(len(batch.is_same)).index_add(0, owners, values)

        doubt = summed(self.region(batch.regions), batch.region_owners) + self.face(batch.faces)
        doubt = doubt + summed(self.spot(batch.spots), batch.spot_owners)
        return doubt, doubt + self.sibling(batch.siblings)


def _log_odds(doubt: Tensor) -> Tensor:
    return -doubt - torch.log(1e-9 - torch.expm1(-doubt))


def collect(seed: int, days: int) -> list[Pair]:
    return [pair for pairs in in_parallel(partial(examples, seed), days, jobs_to_a_process=1) for pair in pairs]


class Committee(nn.ModuleList):
    """Each fit excuses something that it should not, and each something else. So their doubts are averaged."""

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """As `Weighing.fit` and `Weighing.log_odds`."""
        fit, name = (torch.stack(doubts).mean(0) for doubts in zip(*(member(batch) for member in self), strict=True))
        return _log_odds(fit), _log_odds(name)


def _loss(committee: Committee, batch: Batch) -> Tensor:
    (fit, log_odds), cost = committee(batch), nn.functional.binary_cross_entropy_with_logits
    return (cost(fit, batch.is_same, batch.fit_weights) + cost(log_odds, batch.is_to_be_named, batch.name_weights)) / 2


def _report(committee: Committee, batch: Batch) -> str:
    with torch.no_grad():
        loss, named = _loss(committee, batch), committee(batch)[1] >= MATCH
    is_same, is_other = batch.is_to_be_named * batch.name_weights > 0, batch.is_same == 0
    return (
        f"loss {loss:.4f}, {named[is_same].sum()} of {is_same.sum()} true letters "
        f"and {named[is_other].sum()} of {is_other.sum()} others reach the odds of a match"
    )


def fit(pairs: Sequence[Pair], seed: int, epochs: int) -> tuple[Committee, str]:
    """The model, and how it does on the first few days, which it is not fitted to."""
    torch.manual_seed(seed)
    held_out = int(_HELD_OUT * len(pairs))
    order = (held_out + torch.randperm(len(pairs) - held_out)).split(_BATCH)
    batches = [Batch.of([pairs[index] for index in numbers.tolist()]) for numbers in order]
    fit_member = partial(_fit_member, batches, Batch.of(pairs[:: len(pairs) // 3000 + 1]), epochs)
    committee = Committee(map(fit_member, range(seed * _MEMBERS, (seed + 1) * _MEMBERS)))
    return committee, _report(committee, Batch.of(pairs[:held_out]))


def _fit_member(batches: Sequence[Batch], sample: Batch, epochs: int, seed: int) -> Member:
    torch.manual_seed(seed)
    member = Member(sample)
    decaying, others = (
        [each for each in member.parameters() if (each.ndim == 2) == is_matrix] for is_matrix in (True, False)
    )
    optimiser = torch.optim.AdamW(
        [{"params": decaying, "weight_decay": _DECAY}, {"params": others, "weight_decay": 0}], fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=epochs * len(batches), pct_start=0.1)
    alone = Committee([member])
    for _ in range(epochs):
        for number in torch.randperm(len(batches)).tolist():
            optimiser.zero_grad()
            torch.autograd.backward(_loss(alone, batches[number]))
            nn.utils.clip_grad_norm_(member.parameters(), 1)
            optimiser.step()
            schedule.step()
            for head in member.heads().values():
                head.hold_to_directions()
    member.eval()
    print(f"scales, member {seed % _MEMBERS + 1} of {_MEMBERS}: {_report(alone, sample)}", flush=True)
    return member


def sample(committee: Committee, pairs: Sequence[Pair]) -> dict[str, Pixels]:
    """A few examples with the model's own outputs, to which a test holds the matcher's."""
    batch = Batch.of(pairs[:: len(pairs) // 16 + 1])
    with torch.no_grad():
        return {name: values.numpy() for name, values in (vars(batch) | {"log_odds": committee(batch)[1]}).items()}


def save(committee: Committee, path: Path) -> None:
    arrays = {
        f"{head}{number}": torch.stack(of_each).numpy()
        for head in DIRECTIONS
        for number, of_each in enumerate(zip(*(member.heads()[head].arrays() for member in committee), strict=True))
    }
    np.savez(path, allow_pickle=False, **arrays)

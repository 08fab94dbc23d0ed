"""The shipped weights are those that `make train` recorded, and the matcher runs them as they were trained."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from mailprint.retrieval import fingerprint
from mailprint.retrieval.fingerprint.inputs import DIRECTIONS, Inputs
from mailprint.retrieval.fingerprint.measure.judge import network
from mailprint.retrieval.fingerprint.weigh import shipped_scales

TRAINING, SHIPPED = Path(__file__).parents[2] / "training", Path(fingerprint.__file__).parent


def test_every_shipped_file_is_the_one_on_record():
    shipped = {
        str(file.relative_to(SHIPPED)): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in SHIPPED.rglob("*.np[yz]")
    }
    assert shipped == {
        name: entry["sha256"] for name, entry in json.loads((TRAINING / "record.json").read_text()).items()
    }


def test_the_spot_network_gives_the_trained_models_logits():
    sample = np.load(TRAINING / "judge-sample.npz")
    assert network((sample["patches"] / sample["scale"]).astype(np.float32)) == pytest.approx(
        sample["logits"], abs=0.05
    )


def test_the_scales_give_the_trained_models_log_odds():
    scales, sample = shipped_scales(), np.load(TRAINING / "scales-sample.npz")
    for pair, log_odds in enumerate(sample["log_odds"]):
        own = sample["region_owners"] == pair
        inputs = Inputs(sample["regions"][own], sample["faces"][[pair]], sample["siblings"][[pair]])
        spots = scales.weights("spot", sample["spots"][sample["spot_owners"] == pair])
        assert scales.add_up(inputs, (spots,)).log_odds == pytest.approx(log_odds, rel=1e-3, abs=0.01)


@pytest.mark.parametrize("head", DIRECTIONS)
def test_the_scales_are_monotone(head):
    first, _, second, _, last, *_ = shipped_scales().heads[head]
    assert min(second.min(), last.min()) >= 0
    for weights, direction in zip(first.swapaxes(0, 1), DIRECTIONS[head].values(), strict=True):
        assert (direction * weights).min() >= 0

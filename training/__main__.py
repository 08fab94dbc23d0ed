"""Fits every shipped file in turn, each on the ones before it, and records how in `record.json`."""

from mailprint.runtime.tuning import tune_for_images

tune_for_images()

# ruff: noqa: E402
import argparse
import hashlib
import json
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mailprint.retrieval import fingerprint
from training import judge, projection, scales

RECORD = Path(__file__).with_name("record.json")
SHIPPED = Path(fingerprint.__file__).parent
_LIBRARIES = ("numba", "numpy", "opencv-python-headless", "pillow", "scipy", "torch")


def _projection(path: Path, seed: int, letters: int) -> dict[str, Any]:
    regions = projection.collect(seed, letters)
    mixtures, result = projection.fit(regions)
    np.save(path, mixtures)
    return {"examples": len(regions), "result": result}


def _judge(path: Path, seed: int, mailings: int, rounds: int) -> dict[str, Any]:
    patches, labels = judge.collect(seed, mailings)
    model, result = judge.fit(patches, labels, seed, rounds)
    judge.save(model, path)
    np.savez_compressed(RECORD.with_name("judge-sample.npz"), allow_pickle=False, **judge.sample(model, patches))
    return {"examples": len(labels), "result": result}


def _scales(path: Path, seed: int, days: int, epochs: int) -> dict[str, Any]:
    pairs = scales.collect(seed, days)
    model, result = scales.fit(pairs, seed, epochs)
    scales.save(model, path)
    np.savez_compressed(RECORD.with_name("scales-sample.npz"), allow_pickle=False, **scales.sample(model, pairs))
    return {"examples": len(pairs), "result": result}


STEPS: Mapping[str, tuple[str, Callable[..., dict[str, Any]], dict[str, int]]] = {
    "projection": ("index/projection.npy", _projection, {"letters": 800}),
    "judge": ("measure/judge.npz", _judge, {"mailings": 5000, "rounds": 18}),
    "scales": ("scales.npz", _scales, {"days": 640, "epochs": 40}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=STEPS, action="append", help="fit only this file; repeatable")
    arguments = parser.parse_args()
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for name, (file, fit, sizes) in STEPS.items():
        if name in (arguments.only or STEPS):
            start = time.monotonic()
            outcome = fit(SHIPPED / file, arguments.seed, **sizes)
            record[file] = {
                "seed": arguments.seed,
                **sizes,
                **outcome,
                "minutes": round((time.monotonic() - start) / 60, 1),
                "libraries": {library: version(library) for library in _LIBRARIES},
                "sha256": hashlib.sha256((SHIPPED / file).read_bytes()).hexdigest(),
            }
            RECORD.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    main()

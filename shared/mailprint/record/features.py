"""The `features` field of a record: what the `graph` and `texture` methods know of a letter."""

from dataclasses import dataclass

import numpy as np

from mailprint.record.arrays import Floats

X, Y, FOREGROUND, MOMENT, TEXTURE = range(5)
"""The columns of a node: its centre in millimetres, then the graph paper's F and M, then the six values of its T."""
NODE_WIDTH = TEXTURE + 6
TEXTURE_WIDTH = 18
STORED = np.dtype("<f2")


@dataclass(frozen=True)
class Features:
    texture: Floats
    """The texture features of the whole letter."""
    nodes: Floats
    """One row for each region."""
    region_textures: Floats
    """The texture features of each region by itself."""

    def to_bytes(self) -> bytes:
        """Half-precision numbers: `texture`, then each node followed by its texture. 36 bytes and 56 a region."""
        numbers = np.concatenate([self.texture, np.hstack([self.nodes, self.region_textures]).ravel()])
        largest = float(np.finfo(STORED).max)
        return numbers.clip(-largest, largest).astype(STORED).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Features:
        numbers = np.frombuffer(data, STORED).astype(np.float32)
        regions = numbers[TEXTURE_WIDTH:].reshape(-1, NODE_WIDTH + TEXTURE_WIDTH)
        return cls(numbers[:TEXTURE_WIDTH], regions[:, :NODE_WIDTH].copy(), regions[:, NODE_WIDTH:].copy())

"""The max over a cloud of its points' weighted residuals to their visual words."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pointserve.arrays import Floats
from pointserve.jit import summing_kernel
from pointserve_models.networks.fused.pooling import as_floats, fusable, gather


def residual_max(
    descriptors: Tensor, words: Tensor, chosen: Tensor, shares: Tensor, gains: Tensor, bias: Tensor
) -> Tensor:
    """The max of `share * (descriptor - word) + gain * bias` in each cloud, rectified.

    `descriptors` are (batch, points, channels); `chosen`, `shares` and `gains` have a row a point.
    """
    rows, clouds = descriptors.flatten(0, 1), descriptors.shape[:2]
    if not fusable(rows):
        residuals = (rows[:, None] - gather(words, chosen)) * shares[..., None]
        return (residuals.amax(dim=1) + gains * bias).unflatten(0, clouds).amax(dim=1).relu()
    # Only each channel's winner has a gradient: find it without one, then work out its value.
    arrays = map(as_floats, (rows, words, shares, gains[:, 0], bias))
    pair = torch.from_numpy(_winners(clouds[0], chosen.numpy(), *arrays))
    point = pair // chosen.shape[1]
    residuals = rows.gather(0, point) - words.gather(0, chosen.take(pair))
    return (residuals * shares.take(pair) + gains.take(point) * bias).relu()


@summing_kernel
def _winners(
    clouds: int,
    chosen: NDArray[np.int64],
    rows: Floats,
    words: Floats,
    shares: Floats,
    gains: Floats,
    bias: Floats,
) -> NDArray[np.int64]:
    """For each cloud and channel, the winner's place in the flattened `chosen`."""
    best = np.full((clouds, len(bias)), -1e30, np.float32)
    winners = np.zeros((clouds, len(bias)), np.int32)
    for i in range(len(rows)):
        cloud = np.uint32(i * clouds // len(rows))
        for k in range(chosen.shape[1]):
            word, share, gain = np.uint32(chosen[i, k]), shares[i, k], gains[i]
            pair = np.int32(i * chosen.shape[1] + k)
            for c in range(len(bias)):
                value = share * (rows[i, c] - words[word, c]) + gain * bias[c]
                so_far, winner = best[cloud, c], winners[cloud, c]
                winners[cloud, c] = pair if value > so_far else winner
                best[cloud, c] = max(value, so_far)
    return winners.astype(np.int64)

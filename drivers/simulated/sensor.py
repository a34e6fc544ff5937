"""From light to counts: black level, shot and read noise, bad pixels and 10-bit clipping."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from drivers.simulated.lens import Image, strips

BLACK_LEVEL = 60
FULL_SCALE = 1023

_READ_NOISE_COUNTS = 0.6
_BAD_PIXELS_PER_MILLION = 40
_NOISE_OFFSETS = 1 << 18


class NoisySensor:
    def __init__(
        self, size_px: tuple[int, int], electrons_per_count: float, rng: np.random.Generator
    ) -> None:
        self._shape = rows, columns = size_px[::-1]
        self._electrons_per_count = electrons_per_count
        self._rng = rng
        bad = rng.choice(rows * columns, 2 * (rows * columns * _BAD_PIXELS_PER_MILLION // 10**6))
        self.hot = np.unravel_index(bad[::2], self._shape)
        self.dead = np.unravel_index(bad[1::2], self._shape)
        self._hot_counts = rng.uniform(40, 400, bad.size // 2)
        # Drawing fresh noise would cost more than all the rest of a frame. Each frame takes a
        # different window of one pool instead, so that each pixel's noise is independent in time.
        self._pool = rng.standard_normal(rows * columns + _NOISE_OFFSETS, dtype=np.float32)

    def draw_sensitivity(self) -> Image:
        """Each pixel's own gain."""
        sensitivity = 1 + 0.008 * self._noise()
        sensitivity[self.dead] = 0.02
        return sensitivity

    def read(
        self, signal_of: Callable[[slice], Image], exposure_us: float, gain: float
    ) -> NDArray[np.uint16]:
        """One frame, given the mean counts above black in any of its rows."""
        hot_counts = self._hot_counts * gain * (0.5 + exposure_us / 20_000)
        counts, draws = np.empty(self._shape, np.uint16), self._noise()
        for rows in strips(len(counts)):
            signal = signal_of(rows)
            here = (self.hot[0] >= rows.start) & (self.hot[0] < rows.stop)
            signal[self.hot[0][here] - rows.start, self.hot[1][here]] += hot_counts[here]
            noise = signal * np.float32(gain / self._electrons_per_count)
            noise += np.float32(_READ_NOISE_COUNTS**2)
            np.sqrt(noise, out=noise)
            noise *= draws[rows]
            signal += noise
            signal += np.float32(BLACK_LEVEL + 0.5)
            counts[rows] = np.clip(signal, 0, FULL_SCALE, out=signal)
        return counts

    def _noise(self) -> Image:
        start = self._rng.integers(_NOISE_OFFSETS)
        return self._pool[start : start + self._pool.size - _NOISE_OFFSETS].reshape(self._shape)

"""How far a share counted in a sample may be from the truth."""

import math

Z_95 = 1.959964
"""Standard deviations either side of a normal mean that hold 95%."""


def wilson_interval(share: float, trials: float, z: float = Z_95) -> tuple[float, float]:
    """Wilson's (1927) score interval, which stays honest near 0 and 1."""
    width = z**2 / trials
    centre = (share + width / 2) / (1 + width)
    half = math.sqrt(width * share * (1 - share) + width**2 / 4) / (1 + width)
    return max(centre - half, 0.0), min(centre + half, 1.0)

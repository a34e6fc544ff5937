import numpy as np
import pytest

from models.context import scoring
from models.context.network import new_learners
from models.context.regimen import COARSE, FINE


@pytest.mark.parametrize("plan", [COARSE.plan, FINE.plan])
@pytest.mark.parametrize(("shape", "tiles"), [((928, 32), 3), ((400, 432), 4)])
def test_a_picture_scored_in_tiles_gives_the_same_logits(monkeypatch, plan, shape, tiles):
    random = np.random.default_rng(0)
    whole = scoring.float_network([each.fixed() for each in new_learners(plan, 3, 4, random)])
    inputs = random.integers(-60, 60, (*shape, 3), dtype=np.int8)
    shapes = []

    def network(tile):
        shapes.append(tile.shape)
        return whole(tile)

    expected = whole(inputs)
    monkeypatch.setattr(scoring, "WHOLE_PX", 0)
    got = scoring._in_tiles(network, plan, 1, inputs)
    assert (len(shapes), len(set(shapes))) == (tiles, 1)
    assert np.ptp(expected) > 10
    assert np.abs(got - expected).max() <= 1
    assert (got != expected).mean() < 0.001

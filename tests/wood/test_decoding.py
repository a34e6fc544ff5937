import numpy as np
import pytest

from models.card import WoodClass
from models.context.decoding import Decoder
from models.context.framing import View
from models.context.scale import Scale
from models.context.scoring import LOGIT_UNIT
from models.context.settings import Familiar, Thresholds

ROLES = ["clear", "defect", "defect", "clear", "defect", "defect", "clear"]
CLASSES = [WoodClass(name=str(at), role=role, group=role) for at, role in enumerate(ROLES)]


def decoded(logits, threads=1):
    shape = logits.shape[1:]
    view = View(
        inputs=np.zeros((*shape, 1), np.int8),
        blocks=np.zeros((shape[0] // 4, shape[1] // 4, 1), np.int8),
        scale=Scale.reducing(shape, 1),
        piece=np.ones(shape, bool),
        dark=np.zeros(shape, bool),
        grain="horizontal",
        is_wood=True,
        median=np.ones(1),
    )
    decoder = Decoder(CLASSES, 1, Familiar(gamut=1, least_figure=0), threads)
    steps = np.rint(logits / LOGIT_UNIT).astype(np.int16)
    return decoder.findings(steps, view, Thresholds(strength=0.8, min_area_px=4))


@pytest.mark.parametrize(("each", "found"), [(-0.15, 1), (-0.3, 0)])
def test_doubt_between_kinds_of_defect_adds_up(each, found):
    """Five kinds at e^-0.15 to clear wood's 1 are a defect at 81%; at e^-0.3, 79%."""
    logits = np.full((8, 24, 24), -20.0)
    logits[0], logits[[1, 2, 4, 5, 7], 8:16, 8:16] = 0, each
    assert [region.box_px for region in decoded(logits).regions] == [(8, 8, 16, 16)] * found


def test_clear_wood_takes_its_likeliest_class():
    logits = np.full((8, 24, 24), -20.0)
    logits[[0, 3, 6]] = np.random.default_rng(0).integers(-5, 5, (3, 24, 24))
    np.testing.assert_array_equal(decoded(logits, threads=2).labels, logits.argmax(axis=0))

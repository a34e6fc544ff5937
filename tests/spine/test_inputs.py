import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from models.int8.inputs import InputMap

SHAPES = st.sampled_from([(1, 1), (1, 4), (4, 1), (3, 16000), (150, 211), (9, 5)])


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 8), SHAPES)
def test_inputs_are_rounded_and_never_wrap_round(seed, bands, inputs, shape):
    random = np.random.default_rng(seed)
    matrix, offset = random.normal(0, 100, (inputs, bands)), random.normal(0, 30, inputs)
    planes = random.normal(size=(bands, shape[0], shape[1] + 2)).astype(np.float32)[..., 1:-1]
    out = np.full((planes[0].size + 1, inputs), 7, np.int8)
    InputMap(matrix, offset).write(planes, out)
    expected = (planes.reshape(bands, -1).T @ matrix.T + offset).clip(-128, 127)
    assert np.abs(out[:-1] - expected).max() < 0.501
    assert (out[-1] == 7).all()

"""A cube is the same however its making is divided."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from calibration import geometry
from calibration.flatfield import FlatField


@pytest.fixture
def blemished(line, monkeypatch):
    """Bad pixels, clusters and glints lie all over, so some fall on every border between parts."""
    monkeypatch.setattr(geometry, "_STRIP_PX", 2000)
    capture, calibration = line.acquire(1).finish().capture, line.calibration
    flat, random = calibration.flat, np.random.default_rng(0)
    white = flat.dark + 0.04 * flat.full_scale * 65535 / np.maximum(flat.gain, 1)
    bad = random.random(white.shape[1:]) < 0.1
    flat = FlatField.from_references(flat.dark, white, 1, flat.full_scale, bad=bad)
    for frame in capture.frames:
        frame.counts[:, 100:][random.random(bad[:, 100:].shape) < 0.002] = flat.full_scale
    return replace(calibration, flat=flat), capture


def test_any_number_of_threads_gives_the_same_cube(blemished):
    calibration, capture = blemished
    whole = calibration.develop(capture)
    assert 0.5 < whole.valid.mean() < calibration.valid_when_registered.mean()
    for threads in (2, 5, 16):
        divided = calibration.develop(capture, threads=threads)
        np.testing.assert_array_equal(divided.reflectance, whole.reflectance)
        np.testing.assert_array_equal(divided.valid, whole.valid)


def test_registering_in_parts_agrees_with_scipy(line, monkeypatch):
    monkeypatch.setattr(geometry, "_STRIP_PX", 2000)
    capture, calibration = line.acquire(1).finish().capture, line.calibration
    on_sensor = calibration.develop(capture, register=False).reflectance
    rows, columns = np.indices(calibration.description.geometry.shape)
    for band, plane in enumerate(calibration.develop(capture, threads=3).reflectance):
        x, y = calibration.description.geometry.sensor_px(band, columns, rows)
        expected = ndimage.map_coordinates(on_sensor[band], [y, x], order=1, mode="nearest")
        assert np.abs(plane - expected).max() < 0.02  # OpenCV 4 samples to 1/32 pixel.


def test_the_next_piece_waits_for_the_one_in_hand_and_takes_its_memory(line):
    first = line.acquire(1)
    with first.in_hand():
        address = first.finish().cube.reflectance.ctypes.data
        second = line.acquire(2)
    cube = (shot := second.finish()).cube
    assert cube.reflectance.ctypes.data == address
    expected = line.calibration.develop(shot.capture)
    np.testing.assert_array_equal(cube.reflectance, expected.reflectance)

"""Background removal, the pith and the grey scale."""

import cv2
import numpy as np
import pytest

from benchmarks.ct_accuracy import pith_errors_px
from models.ct.outline import BrightGround, NoLog, find_outline
from models.ct.pith import locate_pith
from models.ct.section import prepare
from models.synthetic.log import BACKGROUND, HEARTWOOD, SyntheticLog


def drawn(seed, size_px=384):
    log = SyntheticLog(seed, size_px=size_px)
    index = round(log.knots[0].height_mm / log.slice_mm)
    grey, labels = log.slice(index)
    return grey.astype(np.float32), labels, np.array(log.pith_px(index))


@pytest.mark.parametrize(("seed", "size_px"), [(0, 256), (1, 384), (2, 512), (3, 512), (4, 900)])
def test_the_log_is_kept_the_bed_is_dropped_and_the_pith_is_found(seed, size_px):
    values, labels, pith_px = drawn(seed, size_px)
    section = prepare(values)
    assert section.outline.mask[labels != BACKGROUND].mean() > 0.998
    away = cv2.distanceTransform((labels == BACKGROUND).view(np.uint8), cv2.DIST_L2, 3)
    clutter = (away > size_px / 25) & (values > 60)
    assert clutter.sum() > size_px
    assert not section.outline.mask[clutter].any()
    assert np.hypot(*(section.pith_px - pith_px)) < size_px / 250


def test_heartwood_as_dark_as_air_stays_in_the_log():
    values, labels, _ = drawn(0)
    values[labels == HEARTWOOD] = 0
    assert find_outline(values).mask[labels == HEARTWOOD].all()


def test_a_dried_side_whose_earlywood_is_as_dark_as_air_stays_in_the_log():
    y, x = np.mgrid[-256:256, -256:256]
    radius = np.hypot(x, y)
    values = np.where(x > -60, 130 * (radius % 6 < 2), 175) * (radius < 180)
    assert find_outline(values.astype(np.float32)).mask[radius < 168].all()


def test_a_dense_block_under_the_log_is_dropped():
    values = np.zeros((400, 400), np.float32)
    cv2.circle(values, (200, 160), 130, 170, cv2.FILLED)
    values[290:340, 40:360] = 250
    mask = find_outline(values).mask
    assert mask[160, 75:325].all()
    assert mask[290:340, 40:360].mean() < 0.5
    assert not mask[290:340, :110].any()


@pytest.mark.parametrize(
    ("gain", "offset"), [(1 / 255, 0), (257, 0), (6, -1000), (3, -1000), (6, 32000), (1e-9, 0)]
)
def test_the_grey_scale_makes_no_difference(gain, offset):
    values, _, _ = drawn(1)
    plain, scaled = prepare(values), prepare(values * np.float32(gain) + np.float32(offset))
    np.testing.assert_allclose(scaled.pith_px, plain.pith_px, atol=0.2)
    np.testing.assert_allclose(scaled.density, plain.density, atol=0.01)


def bed_alone():
    values, labels, _ = drawn(0)
    values[cv2.dilate((labels != BACKGROUND).view(np.uint8), np.ones((7, 7))) > 0] = 0
    return values


NOISE = np.random.default_rng(0).normal(0, 8, (384, 384))


@pytest.mark.parametrize(
    "air",
    [NOISE * 0, NOISE * 0 + 255, NOISE - 1000, NOISE.clip(0), NOISE[:40, :300], bed_alone()],
    ids=["black", "white", "noise", "clipped noise", "narrow", "bed"],
)
def test_a_slice_without_wood_has_no_log(air):
    with pytest.raises(NoLog):
        prepare(air.astype(np.float32))


def test_a_picture_on_a_white_ground_is_no_slice_but_has_a_pith():
    values, _, pith_px = drawn(2)
    with pytest.raises(BrightGround):
        prepare(255 - values)
    assert np.hypot(*(locate_pith(255 - values) - pith_px)) < 2


@pytest.mark.parametrize("name", ["log-ct", "ct-dicom", "log-ends"])
def test_real_piths_are_within_four_pixels(data, name):
    assert np.mean(pith_errors_px(data / name)) < 4

"""Against the rig's truth."""

import numpy as np
import pytest

from benchmarks.calibration import (
    INSTRUMENT,
    SECOND_RIG,
    accuracies_pct,
    calibrated,
    geometry_errors,
    grey_error_pct,
    label_sheets,
    small_references,
    station,
    taught,
)
from calibration.measuring.response import fit_response
from drivers.optics import WAVELENGTH_NM, band_pass
from drivers.simulated.scene import picture_scene, uniform_scene
from drivers.simulated.sensor import NoisySensor
from edge.calibrating import calibrate
from edge.station import Station
from tests.calibration.conftest import SMALL


@pytest.mark.parametrize("hands", [None, small_references()], ids=["large", "small"])
def test_greys_bands_and_lengths_are_true_with_references_of_any_size(tmp_path, hands):
    with Station(calibrated(tmp_path, hands, simulator={"seed": 4})) as line:
        assert grey_error_pct(line, (0.05, 0.5, 0.9)) < 0.5
        registration_px, length_error_mm = geometry_errors(line)
        notes = " ".join(line.calibration.description.notes)
    assert registration_px < 0.07
    assert length_error_mm < 0.2
    assert ("comes from the board" in notes) == bool(hands)
    assert "filter curves alone" in notes


def test_two_marks_lie_at_their_true_distance_in_every_band_of_the_cube(line):
    y, x = np.mgrid[-200:201, -260:261]
    marks = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 50) for a, b in ((-240, -180), (240, 180)))
    cube = line.acquire(1, picture_scene(0.02 + 0.8 * marks, 1.0)).finish().cube
    rows, columns = np.indices(cube.shape)
    weights = np.maximum(cube.reflectance - 0.06, 0)
    first, second = (
        (weights * half * (columns + 1j * rows)).sum((1, 2)) / (weights * half).sum((1, 2))
        for half in (rows < cube.shape[0] / 2, rows > cube.shape[0] / 2)
    )
    assert np.abs(second - first) * cube.mm_per_px == pytest.approx(600, abs=0.3)
    assert np.abs(first - first.mean()).max() < 0.07


def test_a_target_printed_small_shrinks_the_scale_by_as_much(tmp_path, line):
    config = station(tmp_path / "b", **SMALL | {"calibration": {"print_scale_pct": 97}})
    scale = calibrate(config, report=False).calibration.description.geometry.mm_per_px
    assert scale / line.calibration.description.geometry.mm_per_px == pytest.approx(0.97, abs=1e-3)


def test_hot_and_dead_pixels_are_counted_and_do_not_show(line):
    made, sensor = line.calibration.description, line.devices.rig.sensor
    assert made.hot_pixels == len(sensor.hot[0]) > 0
    assert made.dead_pixels == (sensor.dead[1] >= made.patch.outline_px[2] + 4).sum() > 0
    cube = line.acquire(1, uniform_scene([400, 800], 0.3)).finish().cube
    assert cube.valid.all()
    assert np.abs(cube.reflectance - 0.3).max() < 0.015


def test_each_band_keeps_its_own_dark_where_dark_current_shows(configure, monkeypatch):
    read = NoisySensor.read
    monkeypatch.setattr(
        NoisySensor,
        "read",
        lambda self, signal, us, gain: read(self, lambda rows: signal(rows) + us / 3000, us, gain),
    )
    config = configure()
    calibrate(config, quick=True, report=False)
    with Station(config) as line:
        assert len(line.calibration.flat.dark) == 7
        assert grey_error_pct(line, [0.05]) < 0.25


def test_the_stated_noise_is_the_noise_of_a_cube(line):
    cube = line.acquire(1, uniform_scene([400, 800], 0.4)).finish().cube
    assert cube.reflectance.std(axis=(1, 2)) == pytest.approx(cube.bands.noise, rel=0.3)


@pytest.mark.parametrize("saved", ["{},{}", "{};{:.0%}"])
def test_the_panels_own_curve_is_used(tmp_path, saved):
    rows = [saved.format(*row) for row in ((350, 0.85), (600, 0.9), (900, 0.99))]
    (tmp_path / "panel.csv").write_text("\n".join(rows))
    config = calibrated(tmp_path, **SMALL | {"calibration": {"certificate": "panel.csv"}})
    with Station(config) as line:
        assert line.calibration.description.figures[3].panel_reflectance == pytest.approx(0.9, 0.01)
        assert grey_error_pct(line, [0.5]) < 0.5


def test_a_real_certificate_is_read(tmp_path, data):
    certificate = {"certificate": str(data / "optics/spectralon/Spectralon_Num4.txt")}
    made = calibrate(station(tmp_path, **SMALL | {"calibration": certificate}), report=False)
    table = np.loadtxt(certificate["certificate"])
    expected = table[np.abs(table[:, 0] - 600) <= 20, 1].mean()
    figures = made.calibration.description.figures
    assert figures[3].panel_reflectance == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("kind", ["servo", "leds"])
def test_the_spectroradiometer_finds_the_true_responses(tmp_path, kind):
    config = calibrated(
        tmp_path, **SMALL, **INSTRUMENT, simulator=SECOND_RIG, selector={"kind": kind}
    )
    with Station(config) as line:
        made, rig = line.calibration.description, line.devices.rig
        true_nm = [rig.response(slot) @ WAVELENGTH_NM for slot in range(6)]
    assert (made.bands.weights() @ made.bands.wavelength_nm)[:6] == pytest.approx(true_nm, abs=0.4)
    assert made.refinement.residual_pct < made.refinement.nominal_residual_pct / 3


def test_the_residual_is_on_samples_left_out_and_unseen_bands_are_kept():
    filters = np.array([band_pass(550, 40), band_pass(850, 40)])
    ramp = np.clip((WAVELENGTH_NM - 500) / 100, 0, 1)
    spectra = np.vstack([np.full((5, len(ramp)), 0.5), ramp])
    readings = np.array([[0.5] * 5 + [0.55], [0.5] * 5 + [1]])
    fit = fit_response(
        WAVELENGTH_NM, filters, np.ones_like(ramp), WAVELENGTH_NM <= 780, spectra, readings
    )
    assert fit.shift_nm == [5.0, None]
    # Only the ramp shows the shift, so a fit without it cannot predict it.
    assert fit.misses[0, -1] == pytest.approx(0.05, abs=1e-3)


def test_a_model_carries_to_another_rig_and_through_a_lamp_fade(tmp_path):
    first = calibrated(tmp_path / "first", simulator={"seed": 1}, **INSTRUMENT)
    second = calibrated(tmp_path / "second", simulator=SECOND_RIG, **INSTRUMENT)
    model = taught(first, tmp_path / "set", 8)
    given, true = label_sheets(first, model, 3)
    at_home = accuracies_pct(given, true)[0]
    assert at_home > 93
    assert at_home - accuracies_pct(*label_sheets(second, model, 3))[0] < 1
    assert (label_sheets(first, model, 3, lamp_level=0.85)[0] != given).mean() < 0.005

import numpy as np
import pytest

from calibration.files.toml_file import read_toml
from drivers.errors import InputError
from edge.config.devices import DEFAULT_BANDS, DeviceSections, template
from edge.devices import build_devices, nominal_bands

BAND = '[[bands]]\nname = "{}"\nslot = {}\ncentre_nm = 500\nwidth_nm = 40\n'


def load(tmp_path, text):
    (tmp_path / "station.toml").write_text(text)
    return read_toml(tmp_path / "station.toml", DeviceSections)


@pytest.mark.parametrize("simulated", [False, True])
def test_only_the_simulator_table_makes_a_rig(tmp_path, simulated):
    config = load(tmp_path, template(simulated))
    assert config.bands == DEFAULT_BANDS
    assert config.selector == DeviceSections().selector
    assert config.simulated == (build_devices(config).rig is not None) == simulated


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BAND.format("a", 0) + BAND.format("a", 1), "name a more than once"),
        (BAND.format("a", 0) + BAND.format("b", 0), "slot 0 more than once"),
        (BAND.format("a", 7), "the `blank_slot`"),
        (BAND.format("a", 9), "lists 8 slots"),
        (BAND.format("a", 0) + 'curve = "a.csv"', "either `curve`, or both"),
        ("[selector]\npulses_us = [600, 900]", "`blank_slot` is 7"),
        ("[selector]\npulses_us = [600, 9000]", r"pulses_us\[2\]"),
        ('[selector]\nkind = "leds"\nblank_slot = 2', "must be 7 or more"),
        ('[selector]\nkind = "bus-servo"', "`selector.port` is missing"),
        ('[spectroradiometer]\ninstrument = "pr670"', "`spectroradiometer.port` is missing"),
        ("[photo_eye]\ngpio = 12", "both use GPIO 12"),
        ('[simulator]\nfaults = ["stuck"]', "stuck-wheel"),
    ],
)
def test_a_station_that_cannot_work_is_refused_by_name(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)


def test_a_filters_infrared_leak_counts_in_its_band(tmp_path):
    rows = "nm;%T\n400;0\n479;0\n480;90\n520;90\n521;0\n899;0\n900;2,5\n1000;2,5\n"
    (tmp_path / "green.csv").write_text(rows)
    bands = nominal_bands(load(tmp_path, '[[bands]]\nname = "g"\nslot = 0\ncurve = "green.csv"'))
    infrared = bands.weights()[0, np.array(bands.wavelength_nm) > 800].sum()
    assert 0.02 < infrared < 0.08


def test_a_filter_that_the_sensor_cannot_see_is_refused(tmp_path):
    (tmp_path / "swir.csv").write_text("1400,0.1\n1500,0.9\n")
    with pytest.raises(InputError, match=r"swir\.csv has no value above zero"):
        nominal_bands(load(tmp_path, '[[bands]]\nname = "g"\nslot = 0\ncurve = "swir.csv"'))


def test_suppliers_curves_give_bands(tmp_path, data):
    for kind, key in (("filters", "servo"), ("leds", "leds")):
        files = sorted((data / "optics" / kind).glob("*.csv"))[::4][:7]
        text = f'[selector]\nkind = "{key}"\n' + "".join(
            f'[[bands]]\nname = "{slot}"\nslot = {slot}\ncurve = "{path}"\n'
            for slot, path in enumerate(files)
        )
        weights = nominal_bands(load(tmp_path, text)).weights()
        assert len(weights) == len(files) > 3
        assert weights.min() >= 0
        assert weights.sum(axis=1) == pytest.approx(1)

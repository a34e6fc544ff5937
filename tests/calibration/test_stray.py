"""Light that gets in after calibration."""

import pytest

from benchmarks.calibration import calibrated, outcome
from drivers.simulated import rig
from edge.inspection.outcome import Reason
from edge.station import Station
from edge.station.stray import StrayWatch
from tests.calibration.conftest import SMALL


@pytest.fixture
def looks(monkeypatch):
    look, found = StrayWatch._look, []
    monkeypatch.setattr(StrayWatch, "_look", lambda *args: found.append(look(*args)) or found[-1])
    return found


@pytest.mark.parametrize("counts_per_us", [0.002, 0.012])
@pytest.mark.parametrize("lamp_level", [1.0, 0.85])
def test_a_leak_stops_the_line_until_it_is_closed(line, monkeypatch, counts_per_us, lamp_level):
    monkeypatch.setattr(rig, "_LEAK_COUNTS_PER_US", counts_per_us)
    line.devices.rig.lamp_level = lamp_level
    assert outcome(line, 1) is None
    line.devices.rig.faults.add("light-leak")
    assert [outcome(line, piece) for piece in (2, 3)] == [Reason.DRIFT] * 2
    assert line.poll().message.startswith("Light leaks in")
    assert line.poll().warnings == ()
    line.devices.rig.faults.clear()
    assert outcome(line, 4) is None


def test_room_light_is_found_on_a_station_with_leds(tmp_path):
    with Station(calibrated(tmp_path, **SMALL, selector={"kind": "leds"})) as line:
        line.devices.rig.faults.add("light-leak")
        assert outcome(line, 1) is Reason.DRIFT
        assert line.poll().message.startswith("Light leaks in")


def test_a_steady_or_fading_lamp_costs_no_look_and_a_restless_one_few(line, looks):
    for piece in range(6):
        line.devices.rig.lamp_level = 1 - piece // 2 * 0.02
        assert outcome(line, piece) is None
    assert looks == []
    for piece in range(10):
        line.devices.rig.lamp_level = 1.03 - piece % 2 * 0.06
        assert outcome(line, piece) is None
    assert len(looks) == 1

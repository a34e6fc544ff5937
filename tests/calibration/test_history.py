"""The previous calibration stays whole and in force, whatever happens to a new one."""

import errno
import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from benchmarks.calibration import outcome
from calibration.store import CalibrationStore
from drivers.errors import InputError
from edge.calibrating import calibrate
from edge.calibrating.history import in_words, roll_back
from edge.inspection.outcome import Reason
from edge.station import Station
from tests.calibration.conftest import files_of

KILLED_AT_A_SYNC = """
import os, signal, sys
from pathlib import Path
from calibration.store import CalibrationStore
store, left = CalibrationStore(Path(sys.argv[1])), iter(range(int(sys.argv[2])))
os.fsync = lambda _: next(left, None) is None and os.kill(os.getpid(), signal.SIGKILL)
old = store.load(store.in_force())
new = type(old)(old.description.model_copy(update={"notes": []}), old.flat)
store.activate(store.save(new))
"""


@pytest.mark.parametrize("sync", range(3))
def test_a_kill_while_saving_leaves_the_previous_calibration(configure, sync):
    config = configure()
    store = CalibrationStore(config.station.state_dir)
    before = store.in_force()
    command = [sys.executable, "-c", KILLED_AT_A_SYNC, config.station.state_dir, str(sync)]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    with Station(config) as line:
        assert (line.poll().calibration, outcome(line, 1)) == (before, None)
    store.prune(5)
    assert not list(store.folder.glob(".*"))


@pytest.mark.parametrize("sync", [0, 2])
def test_a_full_disk_at_either_write_changes_nothing(configure, monkeypatch, sync):
    config, syncs = configure(), iter(range(sync))
    before = files_of(config)

    def fsync(_):
        if next(syncs, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(InputError, match="No space left"):
        calibrate(config, quick=True, report=False)
    assert files_of(config) == before


def test_a_write_that_the_kernel_cuts_short_changes_nothing(configure, woodscan, tmp_path):
    config = configure()
    before = files_of(config)
    done = woodscan(
        *("calibrate", "--yes", "--quick", "--config", tmp_path / "station.toml"),
        ok=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert "Nothing was changed" in done.stderr
    assert files_of(config) == before


def test_the_command_calibrates_reports_lists_and_rolls_back(configure, woodscan, tmp_path):
    store = CalibrationStore(configure().station.state_dir)
    command, first = (
        ("calibrate", "--json", "--config", tmp_path / "station.toml"),
        store.in_force(),
    )
    done = woodscan(*command, input="\n" * 5)
    made = json.loads(done.stdout)
    assert done.stderr.count("press Enter") == 5
    assert made["accepted"] and made["simulated"] and len(made["bands"]) == 7
    page = store.report_path(made["calibration"]).read_text()
    assert (page.count("<svg"), page.count("<polyline"), page.count("<img")) == (3, 2 * 7, 1)
    listed = json.loads(woodscan(*command, "--list").stdout)
    assert [(each["calibration"], each["in_force"]) for each in listed] == [
        (first, False),
        (made["calibration"], True),
    ]
    woodscan(*command, "--rollback")
    assert store.in_force() == first


def test_a_refusal_is_given_as_json_and_as_a_failure(configure, woodscan, tmp_path):
    configure(simulator={"faults": ["light-leak"]})
    done = woodscan("calibrate", "--yes", "--json", "--config", tmp_path / "station.toml", ok=False)
    refused = json.loads(done.stdout)
    assert (refused["accepted"], refused["fault"], refused["band"]) == (
        False,
        "light-leak",
        "450nm",
    )


def test_history_is_pruned_and_rollback_never_stops_the_line(configure):
    config = configure(calibration={"keep": 2, "frames": 4})
    store = CalibrationStore(config.station.state_dir)
    made = [calibrate(config, quick=True, report=False).digest for _ in range(2)]
    assert list(store.history()) == made
    with pytest.raises(InputError, match="expired"):
        roll_back(configure(drift={"expire_days": 1e-9}))
    with pytest.raises(InputError, match="not a calibration's hash"):
        roll_back(config, "../station")
    assert roll_back(config)[0] == made[0]
    with pytest.raises(InputError, match="no earlier"):
        roll_back(config)


@pytest.mark.parametrize("pattern", ["*.npz", "*.json"])
def test_a_damaged_file_stops_the_line_until_the_next_calibration(configure, pattern):
    config = configure()
    path = next(config.station.state_dir.glob(f"calibrations/{pattern}"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x40
    path.write_bytes(content)
    with Station(config) as line:
        assert outcome(line, 1) is Reason.NO_CALIBRATION
    calibrate(config, report=False)
    with Station(config) as line:
        assert outcome(line, 2) is None


def test_a_quick_run_tells_how_the_lamp_has_changed_and_nothing_that_it_did_not_measure(configure):
    config = configure(simulator={"faults": ["faded-lamp"]})
    first = CalibrationStore(config.station.state_dir).in_force()
    made = calibrate(config, quick=True, report=False)
    assert made.light["600nm"] == pytest.approx(0.85, abs=0.005)
    words = "\n".join(in_words(made.calibration.description, made.light))
    assert "-15." in words and "blur" not in words
    assert roll_back(config, first[:6].upper())[0] == first

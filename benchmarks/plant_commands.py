"""The plant's commands on a usual input and on one ten times as large, start-up included.

python -m benchmarks.plant_commands [FOLDER [WORD...]]

A FOLDER keeps the inputs for another run, and WORDs choose the commands that hold one of them.
For `doctor` and `calibrate`, the larger input is the 1456×1088 sensor in place of the default.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.audit_scale import fill, made_up_records
from benchmarks.small_station import Plc, write_config
from edge.service.arrivals import look_at
from edge.store.schema import store_path
from tests.brokers import Mosquitto

DEMO_PIECES, IMAGES, RECORDS, OLD_FILES = 6, 12, 28_800, 10_000
COMMANDS = (
    "init new --simulated",
    "demo --pieces {demo_pieces}",
    "doctor --config sensor --broker {broker}",
    "calibrate --config sensor --yes",
    "calibrate --config sensor --yes --quick",
    "capture --config rig --out set --pieces {images}",
    "train set --method qda --out qda.tflite",
    "train set --effort 0.01 --out network.tflite",
    "evaluate set --model qda.tflite",
    "evaluate set --model qda.tflite --out report.html",
    "recipe add default --config watch --model qda.tflite",
    "recipe list --config watch",
    "run --config watch --broker {broker}",
    "trigger --config rig --broker {broker}",
    "replay --config watch --seq 5",
    "replay --config watch",
    "report --config watch --seq 5",
    "pin --config watch --seq 5",
    "history --config mill",
    "history --config mill --grade none",
    "history --config mill --out all.csv",
    "history --config mill --out all.csv --per-defect",
    "history --config mill --out all.json",
    "report --config mill --seq 5",
    "report --config mill",
    "replay --config mill --rules ps1",
)
# The kernel's own figure for a child's peak includes what its parent held.
WITH_PEAK = """import atexit, pathlib, edge.cli.main
atexit.register(lambda: pathlib.Path("status").write_text(open("/proc/self/status").read()))
edge.cli.main.main()"""


def start(folder, command):
    arguments = [sys.executable, "-c", WITH_PEAK, *command.split()]
    with (folder / "log").open("w") as log:
        return subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log)


def finish(folder, process):
    """CPU seconds and peak megabytes."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit((folder / "log").read_text())
    peak_kb = (folder / "status").read_text().partition("VmHWM:")[2].split()[0]
    return usage.ru_utime + usage.ru_stime, int(peak_kb) / 1000


def prepare(folder, times):
    finish(folder, start(folder, "init rig --simulated"))
    finish(folder, start(folder, "calibrate --config rig --yes"))
    stations = {
        "sensor": {"simulator": {"size": "full"} if times > 1 else {}},
        "watch": {"source": {"kind": "folder", "folder": "in", "settle_s": 0.1}},
        "mill": {},
    }
    for name, sections in stations.items():
        shutil.copytree(folder / "rig/recipes", folder / name / "recipes")
        write_config(folder / name, {"station": {"id": "sim"}}, **sections)
    fill(folder / "mill/state", made_up_records(times * RECORDS))
    (folder / "watch/in").mkdir()
    for number in range(times * OLD_FILES):
        (folder / f"watch/in/old-{number}.png").touch()


def watch(folder, command):
    """The set's images arrive in a folder that holds many files from earlier days."""
    state, watched = folder / "watch/state", folder / "watch/in"
    shutil.rmtree(state, ignore_errors=True)
    fill(state, [])
    with closing(sqlite3.connect(store_path(state))) as db, db:
        stamps = [(look_at(path).stamp,) for path in watched.glob("old-*")]
        db.executemany("INSERT INTO inspected_files VALUES (?, 0)", stamps)
    shutil.copytree(folder / "set/images", watched, dirs_exist_ok=True)
    process, due = start(folder, command), len(list(folder.glob("set/images/*")))
    with closing(sqlite3.connect(store_path(state))) as db:
        while db.execute("SELECT count(*) FROM pieces").fetchone() < (due,):
            if process.poll() is not None:
                raise SystemExit((folder / "log").read_text())
            time.sleep(0.05)
    process.terminate()
    return finish(folder, process)


def measure(folder, command, times):
    with Mosquitto() as broker:
        sizes = {"demo_pieces": times * DEMO_PIECES, "images": times * IMAGES}
        command = command.format(broker=broker.url, **sizes)
        name = command.split()[0]
        if made := {"init": "new", "capture": "set"}.get(name):
            shutil.rmtree(folder / made, ignore_errors=True)
        if name == "run":
            return watch(folder, command)
        if name != "trigger":
            return finish(folder, start(folder, command))
        with start(folder, f"run --config rig --broker {broker.url}") as service:
            try:
                plc = Plc(broker.url)
                plc.wait_for_status(state="ready")
                plc.connection.close()
                return finish(folder, start(folder, command))
            finally:
                service.terminate()


def main(kept=None, *words):
    with tempfile.TemporaryDirectory() as scratch:
        folders = {times: Path(kept or scratch, str(times)) for times in (1, 10)}
        for times, folder in folders.items():
            if not folder.exists():
                folder.mkdir(parents=True)
                prepare(folder, times)
        print(f"{'usual':>16}{'tenfold':>16}  ratio of CPU times")
        for command in COMMANDS:
            if not words or any(word in command for word in words):
                both = [measure(folder, command, times) for times, folder in folders.items()]
                figures = "".join(f"{cpu_s:7.2f} s{peak_mb:4.0f} MB" for cpu_s, peak_mb in both)
                print(f"{figures}{both[1][0] / both[0][0]:6.1f}  {command}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The spectra, CT and line-scan commands on a usual input and on ten times as much.

    python -m benchmarks.lab_commands [START [FOLDER]]

Only the commands whose names begin with START are run. A FOLDER keeps the inputs for another run.
Times are CPU seconds with start-up. The inputs take 1 GB.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tifffile

from calibration.files.spectra.table import write_spectra
from drivers.optics import WAVELENGTH_NM, band_pass
from edge.spectra.example import as_table
from models.ct.variations import synthetic_set
from models.synthetic.log import CLASSES, SyntheticLog
from models.synthetic.veneer import spot_spectra
from tests.ct.test_reading import write_dicom
from tests.rig.stations import small_station

SEED = 4077
CLEAR = "--clear earlywood --clear latewood"
MEASURE = "spectra measure --instrument cr300 --port {port} --yes --count {count}"
RAW = "{at}/scene.tif --white {at}/white.tif --dark {at}/dark.tif --bits 12"
COMMANDS = {
    "spectra convert, 200 files": "spectra convert {at}/exports --out {out}/all.csv",
    "spectra analyse, 1,600 spectra": "spectra analyse {at}/spots.csv",
    "spectra analyse --out": "spectra analyse {at}/spots.csv --out {out}",
    "spectra filters": "spectra filters {at}/spots.csv",
    "spectra filters, 100 curves": "spectra filters {at}/spots.csv --catalogue {at}/curves",
    "train on spectra": f"train {{at}}/spots.csv {CLEAR} --out {{out}}/m.tflite",
    "spectra measure, 40 readings": MEASURE + " --out {out}/bench.csv",
    "reflectance, 200 lines": f"reflectance {RAW} --out {{out}}/cube.npz",
    "ct train rings, 4 slices": "ct train {at}/set --out {at}/ct.tflite",
    "ct train wei": "ct train {at}/set --method wei --out {out}/m.tflite",
    "ct inspect, 4 slices": "ct inspect {slices} --model {at}/ct.tflite",
    "ct inspect --out": "ct inspect {slices} --model {at}/ct.tflite --out {out}",
    "ct inspect, 100 DICOM slices": "ct inspect {at}/series --model {at}/ct.tflite",
    "ct inspect DICOM --out": "ct inspect {at}/series --model {at}/ct.tflite --out {out}",
}
# A child's peak memory is never under its parent's, so a small process does the measuring.
_MEASURED = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"""


def cost(*arguments):
    """CPU seconds and peak megabytes of one `woodscan` command."""
    command = [sys.executable, "-c", _MEASURED, sys.executable, "-m", "edge.cli.main"]
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return tuple(map(float, done.stdout.split()))


def write_inputs(at, scale):
    for name in ("exports", "curves", "series", "set/images", "set/masks"):
        (at / name).mkdir(parents=True)
    rng = np.random.default_rng(SEED)
    spots = spot_spectra(SEED, specimens=10 * scale, spots=20, wavelength_nm=range(400, 1001, 2))
    write_spectra(at / "spots.csv", as_table(spots))
    fine = spot_spectra(SEED, specimens=5 * scale, spots=5, wavelength_nm=range(380, 1101))
    for number, curve in enumerate(100 * fine.reflectance):
        rows = np.column_stack([fine.wavelength_nm, 0 * curve + 900, 9 * curve, curve])
        np.savetxt(at / f"exports/{number}.sig", rows, "%.2f", header="data=", comments="")
    for number in range(100 * scale):
        curve = 0.9 * band_pass(rng.uniform(440, 940), rng.uniform(10, 80))
        np.savetxt(at / f"curves/{number}.csv", np.c_[WAVELENGTH_NM, curve], "%.5f", ",")
    for name, lines, level in (("scene", 200 * scale, 1500), ("white", 50, 3500), ("dark", 50, 60)):
        counts = rng.integers(level, level + 40, (100, lines, 512), np.uint16)
        tifffile.imwrite(at / f"{name}.tif", counts, photometric="minisblack")
    (at / "set/classes.txt").write_text("".join(f"{each.name}\n" for each in CLASSES))
    for sample in synthetic_set(4 * scale, SEED).samples:
        grey = sample.cube().reflectance[0].astype(np.uint8)
        cv2.imwrite(str(at / f"set/images/{sample.name}.png"), grey)
        cv2.imwrite(str(at / f"set/masks/{sample.name}.png"), sample.mask())
    log = SyntheticLog(SEED, 100 * scale)
    for index in range(log.slices):
        write_dicom(at / f"series/{index}.dcm", log.slice(index)[0], index * log.slice_mm)


def run(command, at, scale, port):
    if not at.exists():
        write_inputs(at, scale)
    if command.startswith("ct inspect") and not (at / "ct.tflite").exists():
        run(COMMANDS["ct train rings, 4 slices"], at, scale, port)
    out, slices = at / "out", " ".join(map(str, sorted(at.glob("set/images/*"))))
    shutil.rmtree(out, ignore_errors=True)
    return cost(*command.format(at=at, out=out, slices=slices, port=port, count=40 * scale).split())


def main(start="", kept=None):
    with (
        tempfile.TemporaryDirectory() as temporary,
        small_station(spectroradiometer={"instrument": "cr300"}) as devices,
    ):
        folder, port = Path(kept or temporary), devices.emulators[-1].port
        devices.rig.show_panel()
        print(f"{'':32}{'usual':>17}{'tenfold':>17}  ratio")
        for name in filter(lambda name: name.startswith(start), COMMANDS):
            costs = [run(COMMANDS[name], folder / f"x{n}", n, port) for n in (1, 10)]
            shown = "".join(f"{cpu_s:7.1f} s{peak_mb:5.0f} MB" for cpu_s, peak_mb in costs)
            print(f"{name:32}{shown}{costs[1][0] / costs[0][0]:7.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

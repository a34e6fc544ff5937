"""Counts to labels and to defects at 1456×1088 in 7 bands, beside Spectral Python and numpy.

Both sides get one thread, unless a row says two. Each time is the median of interleaved runs.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import spectral
from threadpoolctl import threadpool_limits

from benchmarks.full_station import full_station
from calibration.capture import Capture
from calibration.crew import share
from calibration.record import Calibration
from edge.config.station import InspectionSettings
from edge.inspection.pipeline import Inspector
from edge.inspection.shot import Shot
from edge.recipes import Recipe, load_recipe
from edge.station import Station
from models.discriminant.export import Settings
from models.findings import RunOptions
from models.int8.runtime import TiledRunner
from models.projection import project

ROUNDS = 21
CUBES = 22


class Peers:
    """The same dark, flat field, projection and Gaussian rule, written the usual ways."""

    def __init__(self, calibration: Calibration, capture: Capture, qda: Recipe) -> None:
        flat, card = calibration.flat, qda.model.card
        self.counts = np.stack([frame.counts for frame in capture.frames])
        self.dark = np.broadcast_to(flat.dark, self.counts.shape).astype(np.float32)
        self.gain = (flat.gain * flat.unit[:, None, None]).astype(np.float32)
        self.by_pixel = [np.moveaxis(a, 0, 2).copy() for a in (self.counts, self.dark, self.gain)]
        projection = project(card, calibration.description.bands)
        self.matrix, self.offset = np.float32(projection.matrix), np.float32(projection.offset)
        self.rule = Settings.model_validate(card.settings).discriminant()

        # Spectral Python learns from pixels, so it is given a draw from each of our classes.
        noise = np.random.default_rng(0).normal(size=(len(self.rule.means), 4000, len(self.matrix)))
        drawn = noise @ np.linalg.inv(self.rule.whitening).swapaxes(1, 2) + self.rule.means[:, None]
        numbers = np.indices(drawn.shape[:2])[0] + 1
        classes = spectral.create_training_classes(drawn, numbers)
        for each, penalty, whitening in zip(
            classes, self.rule.penalties, self.rule.whitening, strict=True
        ):
            each.class_prob = np.exp(-penalty / 2) / np.linalg.det(whitening)
        self.classifier = spectral.GaussianClassifier(classes, min_samples=1)

    def spectral_python(self) -> np.ndarray:
        counts, dark, gain = self.by_pixel
        return self.label((counts - dark) * gain)

    def label(self, reflectance: np.ndarray) -> np.ndarray:
        return self.classifier.classify_image(reflectance @ self.matrix.T + self.offset) - 1

    def tiled_numpy(self, tile: int = 2048) -> np.ndarray:
        """Projection and whitening are folded into one float32 matrix."""
        rule, (classes, scores) = self.rule, self.rule.means.shape
        whiten = np.float32(rule.whitening.reshape(-1, scores) @ self.matrix)
        shift = np.einsum("cij,cj->ci", rule.whitening, self.offset - rule.means).reshape(-1, 1)
        shift, penalties = np.float32(shift), np.float32(rule.penalties)
        sums = np.kron(np.eye(classes), np.ones((scores, 1))).astype(np.float32)
        counts, dark, gain = (a.reshape(len(a), -1) for a in (self.counts, self.dark, self.gain))
        labels = np.empty(counts.shape[1], np.uint8)
        for start in range(0, len(labels), tile):
            part = np.s_[:, start : start + tile]
            residuals = whiten @ ((counts[part] - dark[part]) * gain[part])
            residuals += shift
            residuals *= residuals
            labels[part[1]] = (residuals.T @ sums + penalties).argmin(axis=1)
        return labels.reshape(self.counts.shape[1:])


def medians_ms(works: dict[str, Callable[[], object]], rounds: int = ROUNDS) -> dict[str, float]:
    times_s = {name: [] for name in works}
    for _ in range(rounds + 1):
        for name, work in works.items():
            started_s = time.perf_counter()
            work()
            times_s[name].append(time.perf_counter() - started_s)
    return {name: 1000 * statistics.median(each[1:]) for name, each in times_s.items()}


def row(work: str, ours_ms: float, peer: str, peer_ms: float, target: float) -> None:
    ratio = peer_ms / ours_ms
    print(f"{work}: {ours_ms:.1f} ms, {ratio:.2f}× {peer} ({peer_ms:.1f} ms; target {target:g}×)")


def envi_times_ms(peers: Peers, cube, model: Path) -> dict[str, float]:
    """Ours is the command's time for many cubes, less its time for two."""
    with tempfile.TemporaryDirectory() as scratch:
        centres_nm = cube.bands.weights() @ cube.bands.wavelength_nm
        about = {"wavelength": centres_nm.tolist(), "fwhm": [40] * len(centres_nm)}
        headers = [f"{scratch}/{number}.hdr" for number in range(CUBES)]
        # Registration crops the reference patch off; the table fills the sensor's size again.
        margins = [
            (0, side - own)
            for side, own in zip(peers.counts.shape, cube.reflectance.shape, strict=True)
        ]
        by_pixel = np.moveaxis(np.pad(cube.reflectance, margins, mode="edge"), 0, 2)
        for header in headers:
            spectral.envi.save_image(header, by_pixel, interleave="bsq", metadata=about)
        command = [
            sys.executable,
            "-m",
            "edge.cli.main",
            "inspect",
            "--json",
            "--model",
            str(model),
        ]

        def inspect(count: int, threads: int) -> None:
            arguments = ["--threads", str(threads), *headers[:count]]
            subprocess.run(command + arguments, check=True, capture_output=True)

        works = {
            f"{count} on {n}": partial(inspect, count, n) for n in (1, 2) for count in (2, CUBES)
        }
        works["peer"] = lambda: peers.label(np.asarray(spectral.open_image(headers[0]).load()))
        ms = medians_ms(works, rounds=5)
    ours = {f"ours {n}": (ms[f"{CUBES} on {n}"] - ms[f"2 on {n}"]) / (CUBES - 2) for n in (1, 2)}
    return ours | {"peer": ms["peer"]}


def main() -> None:
    config = full_station()
    qda, network = (load_recipe(config.station.recipes_dir, name) for name in ("qda", "network"))
    with Station(config) as station:
        capture, calibration = station.acquire(4).finish().capture, station.calibration
    spectral.settings.show_progress = False
    peers = Peers(calibration, capture, qda)
    threadpool_limits(1)

    def labels(threads: int) -> Callable[[], np.ndarray]:
        classifier = qda.model.bind(calibration.description.bands, RunOptions(threads=threads))
        develop = partial(calibration.develop, capture, register=False, threads=threads)
        return lambda: classifier.label_pixels(develop())

    def defects(threads: int) -> Callable[[], object]:
        inspector = Inspector(network.model, network.rules, InspectionSettings(threads=threads))
        return lambda: inspector.inspect(Shot(calibration.develop(capture, threads=threads)))

    def alone(threads: int) -> Callable[[], object]:
        """What the machine's second core is worth at the moment."""
        runners = [TiledRunner(qda.model.content, 4096) for _ in range(2)]
        jobs = [lambda each=each: [each.invoke().size for _ in range(400)] for each in runners]
        return lambda: share(jobs, threads)

    ours = labels(1)()
    known = ours < len(qda.model.card.classes)
    for peer in (peers.spectral_python, peers.tiled_numpy):
        agreement = 100 * (peer() == ours)[known].mean()
        print(f"{peer.__name__} gives our label on {agreement:.1f}% of the pixels that we know")

    works = {"spectral": peers.spectral_python, "tiled": peers.tiled_numpy}
    works |= {f"{work.__name__} {n}": work(n) for work in (labels, defects, alone) for n in (1, 2)}
    ms = medians_ms(works)
    row("Counts to QDA labels", ms["labels 1"], "Spectral Python", ms["spectral"], 12)
    row("Counts to QDA labels", ms["labels 1"], "tiled float32 numpy", ms["tiled"], 2)
    row("Counts to defects, default model", ms["defects 1"], "Spectral Python", ms["spectral"], 3)
    row("Counts to QDA labels, two threads", ms["labels 2"], "one", ms["labels 1"], 1.7)
    row("Counts to defects, two threads", ms["defects 2"], "one", ms["defects 1"], 1.7)
    print(f"  (LiteRT alone, with nothing shared, gains {ms['alone 1'] / ms['alone 2']:.2f}× here)")
    model = config.station.recipes_dir / "qda/model.tflite"
    ms = envi_times_ms(peers, calibration.develop(capture), model)
    row("`inspect`, each further ENVI cube", ms["ours 1"], "Spectral Python", ms["peer"], 8)
    row("`inspect`, each further ENVI cube, two threads", ms["ours 2"], "one", ms["ours 1"], 1.7)


if __name__ == "__main__":
    main()

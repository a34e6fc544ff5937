"""How fast this station goes: sweeps back to back, each processed while the next is taken."""

import platform
import statistics
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from drivers.errors import InputError
from edge.config.station import StationConfig
from edge.in_force import recipe_in_force
from edge.inspection.outcome import NotInspected, Result
from edge.inspection.pipeline import Inspector
from edge.recipes import load_recipe
from edge.station import PendingShot, Station

_BOARD = Path("/proc/device-tree/model")


@dataclass(frozen=True)
class Pace:
    board: str
    simulated: bool
    recipe: str
    pieces: int
    acquire_ms: float
    """Trigger to last frame, for which the piece must lie still; the median."""
    process_ms: float
    """Last frame to grade; the median."""
    longest_process_ms: float
    cycle_ms: float
    pieces_per_minute: float

    def in_words(self) -> str:
        devices = "simulated devices in real time" if self.simulated else "real devices"
        slower = "processing" if self.process_ms > self.acquire_ms else "taking the bands"
        return (
            f"{self.board}, {devices}, recipe `{self.recipe}`, {self.pieces} pieces\n"
            f"Trigger to acquired  {self.acquire_ms:6.0f} ms\n"
            f"Last frame to grade  {self.process_ms:6.0f} ms, "
            f"at most {self.longest_process_ms:.0f}\n"
            f"Cycle                {self.cycle_ms:6.0f} ms, set by {slower}\n"
            f"{self.pieces_per_minute:.1f} pieces a minute, before the time to move each piece"
        )


def measure_pace(config: StationConfig, pieces: int, recipe_name: str | None = None) -> Pace:
    if config.source.kind != "camera":
        raise InputError("This station has no camera. `woodscan inspect --json` times image files.")
    if config.simulator:
        simulator = config.simulator.model_copy(update={"real_time": True})
        config = config.model_copy(update={"simulator": simulator})
    recipe = load_recipe(config.station.recipes_dir, recipe_name or recipe_in_force(config))
    inspector = Inspector(recipe.model, recipe.rules, config.inspection)

    def process(shot: PendingShot, acquired_s: float) -> float:
        with shot.in_hand():
            grading = inspector.inspect(shot.finish()).grading
        if grading.result == Result.NOT_INSPECTED:  # which may have skipped the work
            raise NotInspected(grading.reason, f"Nothing was timed. {grading.explanation}")
        return time.monotonic() - acquired_s

    acquire_s: list[float] = []
    processed: list[Future[float]] = []
    with Station(config, borrow=True) as station, ThreadPoolExecutor(1) as worker:
        scene = station.sheet_for(1).scene if station.simulated else None
        process(station.acquire(0, scene), time.monotonic())  # loads and warms everything
        began_s = time.monotonic()
        for piece in range(pieces):
            if piece >= 2:  # The service, too, holds two pieces at most.
                processed[-2].result()
            triggered_s = time.monotonic()
            shot = station.acquire(piece, scene)
            acquire_s.append(time.monotonic() - triggered_s)
            processed.append(worker.submit(process, shot, time.monotonic()))
        process_s = [each.result() for each in processed]
        cycle_s = (time.monotonic() - began_s) / pieces
    return Pace(
        board=_BOARD.read_text().strip("\0") if _BOARD.exists() else platform.machine(),
        simulated=config.simulated,
        recipe=recipe.name,
        pieces=pieces,
        acquire_ms=round(1000 * statistics.median(acquire_s), 1),
        process_ms=round(1000 * statistics.median(process_s), 1),
        longest_process_ms=round(1000 * max(process_s), 1),
        cycle_ms=round(1000 * cycle_s, 1),
        pieces_per_minute=round(60 / cycle_s, 1),
    )

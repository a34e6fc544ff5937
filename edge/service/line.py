"""The camera as a source: one piece is processed while the next is captured."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress

from edge.heap import trim_heap
from edge.inspection.outcome import NotInspected, Reason
from edge.inspection.pipeline import Inspection, Inspector
from edge.mqtt.link import Link
from edge.service.progress import IDLE_S
from edge.service.tickets import Ticket, attempt, failure
from edge.service.verdicts import Verdicts
from edge.station import Health, PendingShot, Station


class Line:
    def __init__(
        self, station: Station, verdicts: Verdicts, link: Link, on_change: Callable[[], None]
    ) -> None:
        self.health: Health = station.poll()
        self._station = station
        self._verdicts = verdicts
        self._link = link
        self._on_change = on_change
        self._camera_is_taken = threading.Lock()
        self._to_capture: queue.SimpleQueue[Ticket] = queue.SimpleQueue()
        self._to_process: queue.Queue[tuple[Ticket, PendingShot]] = queue.Queue()

    @property
    def is_busy(self) -> bool:
        return self._camera_is_taken.locked()

    def take(self, ticket: Ticket) -> None:
        """Returns at once."""
        if not self._camera_is_taken.acquire(blocking=False):
            words = "The trigger came before the previous piece was acquired."
            self._verdicts.refuse(ticket, Reason.OVERRUN, words)
            return
        self._to_capture.put(ticket)
        self._on_change()

    def capture_step(self) -> None:
        with suppress(queue.Empty):
            self._capture(self._to_capture.get(timeout=IDLE_S))
        before, self.health = self.health, self._station.poll()
        if (before.state, before.reason) != (self.health.state, self.health.reason):
            self._on_change()

    def process_step(self) -> None:
        with suppress(queue.Empty):
            ticket, pending = self._to_process.get(timeout=IDLE_S)
            self._to_process.task_done()
            if not ticket.is_decided:
                with pending.in_hand():
                    trim_heap()  # What the sweep has freed makes room for the model.
                    self._verdicts.decide(ticket, attempt(lambda: _inspect(ticket, pending)))

    def _capture(self, ticket: Ticket) -> None:
        try:
            if ticket.setup.inspector is None:
                raise NotInspected(ticket.setup.reason, ticket.setup.problem)
            if ticket.is_decided:
                raise NotInspected(Reason.DEADLINE, "The piece may have left.")
            pending = self._station.acquire(ticket.piece)
        except Exception as error:
            self._release(ticket)
            self._verdicts.decide(ticket, failure(error))
            return
        ticket.lap("acquire")
        self._verdicts.hurry()
        self._release(ticket)
        # Waiting until the shot is taken up keeps two pieces' frames in memory. A trigger that
        # comes meanwhile is accepted, and its piece stands still until its own `acquired`.
        self._to_process.put((ticket, pending))
        self._to_process.join()

    def _release(self, ticket: Ticket) -> None:
        self._camera_is_taken.release()
        if not ticket.is_decided:
            self._link.send_live("acquired", {"piece": ticket.piece}, ticket.expiry_s())
        self._on_change()


def _inspect(ticket: Ticket, pending: PendingShot) -> Inspection:
    inspector = ticket.setup.inspector
    assert isinstance(inspector, Inspector), "a camera's recipe is never for CT"
    return inspector.inspect(pending.finish())

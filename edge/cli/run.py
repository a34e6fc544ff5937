"""`woodscan run` and `woodscan trigger`."""

import signal
import sys
from typing import Annotated

import typer

from drivers.errors import InputError
from edge.cli.options import ConfigOption
from edge.cli.terminal import say

app = typer.Typer()

EXIT_BAD_CONFIGURATION = 78
"""EX_CONFIG. The systemd unit does not restart on it: only a person can put it right."""

BrokerUrl = Annotated[
    str | None, typer.Option(metavar="mqtt://HOST:PORT", help="In place of the file's broker.")
]


@app.command()
def run(
    config: ConfigOption,
    broker: BrokerUrl = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Log every piece.")] = False,
) -> None:
    """Inspect pieces as they come, and publish verdicts and defects, until stopped."""
    stop_signals = {signal.SIGTERM, signal.SIGINT}
    # Blocked before any thread exists, so that they interrupt nothing and wait for `sigwait`.
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)

    from edge.config.station import load_config
    from edge.heap import share_one_heap
    from edge.service import Service
    from edge.service.system import start_logging, switch_threads_often

    share_one_heap()
    switch_threads_often()
    start_logging(verbose=verbose)
    try:
        service = Service(load_config(config), broker)
    except InputError as error:
        say(f"woodscan: {error}")
        sys.exit(EXIT_BAD_CONFIGURATION)
    with service:
        signal.sigwait(stop_signals)


@app.command()
def trigger(
    config: ConfigOption,
    piece: Annotated[str, typer.Option(help="The piece's id.")] = "test",
    broker: BrokerUrl = None,
) -> None:
    """Send a test trigger to the running station, and show its replies.

    The PLC hears them too. Exits non-zero unless the piece was inspected.
    """
    import time

    from edge.config.station import load_config
    from edge.inspection.outcome import Result
    from edge.mqtt.listener import Listener
    from edge.mqtt.messages import parse_trigger

    station = load_config(config)
    try:
        piece_id = parse_trigger(piece.encode(errors="replace"))
    except ValueError as error:
        raise InputError(f"--piece: {error}.") from error
    with Listener(station, broker) as listener:
        listener.check_online()
        sent_s = time.monotonic()
        replies = listener.inspect(piece_id, station.trigger.deadline_s + 2)
    for reply in replies:
        milliseconds = (reply.received_s - sent_s) * 1000
        print(f"{milliseconds:6.0f} ms  {listener.topics[reply.topic]}  {reply.text}")
    verdict = next(reply.body for reply in replies if reply.topic == "verdict")
    why = replies[-1].body.get("explanation", "")
    if verdict["result"] == Result.NOT_INSPECTED:
        raise InputError(f"The piece was not inspected (reason {verdict['reason']}). {why}")
    say(f"The piece {'passed' if verdict['result'] == Result.PASS else 'was rejected'}. {why}")

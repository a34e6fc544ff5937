import os
import signal
import socket
import time
from contextlib import ExitStack

import cv2
import numpy as np
import tifffile

from edge.ct.demo import synthetic_model
from edge.inspection.outcome import Reason, Result
from edge.mqtt import link
from edge.mqtt.loopback import loopback_broker
from edge.recipes import save_recipe
from edge.service import Service
from models.synthetic.log import SyntheticLog
from tests.service.plant import PATIENCE_S, Plc, board, held, process, running, until


def let_the_watch_go_round(plc, folder):
    """Two more files get their verdicts, so anything that was ripe has had its own."""
    for _ in range(2):
        name = f"later-{time.monotonic_ns()}"
        (folder / f"{name}.png").write_bytes(board())
        plc.expect("verdict", piece=name)


def test_run_inspects_each_file_once_across_a_restart_and_stops_cleanly(
    folder_station, broker, tmp_path
):
    config, incoming = folder_station(broker), tmp_path / "incoming"
    (incoming / "clear.png").write_bytes(board())
    (incoming / "notes.txt").write_text("no image")
    address = f"woodscan-test-{os.getpid()}"
    with Plc(config) as plc, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        systemd.settimeout(PATIENCE_S)
        with process(tmp_path, env={**os.environ, "NOTIFY_SOCKET": f"@{address}"}) as child:
            told = set()
            while not told >= {b"READY=1", b"WATCHDOG=1", b"STATUS=The station is ready."}:
                told.add(systemd.recv(1000))
            (incoming / "knotty.PNG").write_bytes(board(knots=2))
            plc.expect("verdict", piece="knotty")
            child.send_signal(signal.SIGTERM)
            assert child.wait(PATIENCE_S) == 0
        plc.expect("status", state="offline", reason=Reason.STOPPING, backlog=0)
        with process(tmp_path):
            let_the_watch_go_round(plc, incoming)
        until(lambda: plc.status == {"state": "offline"})

        clear, knotty, _, _ = plc.bodies("verdict")
        assert (clear["piece"], clear["result"], clear["defects"]) == ("clear", Result.PASS, 0)
        assert (knotty["result"], knotty["defects"]) == (Result.REJECT, 2)
        places = sorted((round(d["x_mm"]), round(d["y_mm"])) for d in plc.bodies("defect"))
        assert np.allclose(places, [(24.5, 32.5), (64.5, 32.5)], atol=1)


def test_a_file_waits_for_a_slow_first_connection_and_keeps_its_verdict(
    folder_station, broker, tmp_path
):
    config = folder_station(broker)
    (tmp_path / "incoming" / "a.png").write_bytes(board())
    with Plc(config) as plc, ExitStack() as later:
        with held(link, "connect"):
            later.enter_context(Service(config))
            time.sleep(0.5)
        plc.expect("verdict", piece="a")


def test_a_file_that_is_still_being_written_waits(folder_station, broker, tmp_path):
    config, incoming = folder_station(broker, source={"patience_s": 600}), tmp_path / "incoming"
    content = board(knots=1)
    with running(config) as (_, plc), (incoming / "held.png").open("wb") as file:
        file.write(board())
        file.flush()
        (incoming / "paused.png").write_bytes(content[:2000])
        (incoming / ".copying.png").write_bytes(content)
        (incoming / "upload.png.part").write_bytes(content)
        let_the_watch_go_round(plc, incoming)
        assert len(plc.bodies("verdict")) == 2

        file.close()
        (incoming / "paused.png").write_bytes(content)
        (incoming / "upload.png.part").rename(incoming / "upload.png")
        found = {body["piece"]: body["defects"] for body in plc.expect("verdict", 5)[2:]}
        assert found == {"held": 0, "paused": 1, "upload": 1}


def test_broken_and_strange_files_never_pass_and_a_rewritten_one_is_new(folder_station, tmp_path):
    incoming = tmp_path / "incoming"
    (incoming / "cut.png").write_bytes(board()[:2000])
    (incoming / "empty.jpg").touch()
    cv2.imwrite(str(incoming / "other.bmp"), np.full((64, 64, 3), 150, np.uint8))
    cv2.imwrite(str(incoming / "grey.png"), np.full((64, 64), 150, np.uint8))
    cv2.imwrite(str(incoming / "blue.png"), np.full((64, 64, 3), (220, 60, 40), np.uint8))
    (incoming / os.fsdecode(b"br\xe4da.png")).write_bytes(board(knots=1))
    with (
        loopback_broker() as url,
        running(folder_station(url, source={"patience_s": 0.2})) as (_, plc),
    ):
        reasons = {body["piece"][:5]: body["reason"] for body in plc.expect("record", 6)}
        assert reasons == {
            "cut": Reason.UNREADABLE_IMAGE,
            "empty": Reason.UNREADABLE_IMAGE,
            "other": Reason.UNREADABLE_IMAGE,
            "grey": Reason.WRONG_BANDS,
            "blue": Reason.NO_PIECE,
            "br_da": Reason.DEFECT,
        }
        (incoming / "cut.png").write_bytes(board())
        plc.expect("verdict", piece="cut", result=Result.PASS)


def test_a_copy_that_pauses_at_full_length_gets_no_grade_until_it_is_filled(
    folder_station, broker, tmp_path
):
    picture = cv2.imdecode(np.frombuffer(board(knots=1), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    knot_last, path = np.vstack([picture[:20]] * 4 + [picture]), tmp_path / "incoming/a.tif"
    tifffile.imwrite(path, knot_last)
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    tifffile.imwrite(path.with_stem("masked"), np.pad(knot_last, [(20, 20), (20, 20), (0, 0)]))
    with running(folder_station(broker, source={"patience_s": 0.2})) as (_, plc):
        assert plc.expect("verdict", piece="a")[0]["reason"] == Reason.UNREADABLE_IMAGE
        assert plc.expect("verdict", piece="masked")[0]["reason"] == Reason.DEFECT
        path.write_bytes(content)
        plc.expect("verdict", piece="a", result=Result.REJECT, defects=1)


def test_a_folder_that_goes_away_is_a_fault_until_it_is_back(folder_station, broker, tmp_path):
    incoming = tmp_path / "incoming"
    (incoming / "first.png").write_bytes(board())
    with running(folder_station(broker)) as (_, plc):
        plc.expect("verdict")
        incoming.rename(tmp_path / "away")
        assert "incoming" in plc.expect("status", state="fault")[0]["message"]
        (tmp_path / "away").rename(incoming)
        let_the_watch_go_round(plc, incoming)
        assert len(plc.bodies("verdict", piece="first")) == 1


def test_a_scan_in_a_sub_folder_is_one_log_once_it_is_finished(folder_station, broker, tmp_path):
    config = folder_station(broker, station={"recipe": "ct"}, source={"done_file": "DONE"})
    save_recipe(config.station.recipes_dir, "ct", synthetic_model(effort=0.1))
    log, slices = SyntheticLog(seed=100, slices=24, size_px=256, slice_mm=12), range(24)

    def scan(name, indices):
        (tmp_path / "incoming" / name).mkdir(exist_ok=True)
        for index in indices:
            cv2.imwrite(str(tmp_path / "incoming" / name / f"{index}.png"), log.slice(index)[0])

    def finish(name):
        (tmp_path / "incoming" / name / "DONE").touch()
        return plc.expect("record", piece=name)[0]

    scan("log 7", slices[:12])
    with running(config) as (_, plc):
        scan("disc", slices[:1])
        finish("disc")
        scan("log 7", slices[12:])
        record = finish("log 7")
        (tmp_path / "incoming" / "log 7" / "Thumbs.db").touch()
        scan("last", slices[:1])
        finish("last")
        assert [body["piece"] for body in plc.bodies("verdict")] == ["disc", "log 7", "last"]
        assert record["log"]["slices"] == 24
        assert len(plc.bodies("defect", piece="log 7", label="knot")) == len(record["defects"]) > 0

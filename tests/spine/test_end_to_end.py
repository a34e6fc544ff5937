"""The commands as a user types them, with Mosquitto's own clients on the other side."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import cv2
import pytest

from edge.config.station import load_config
from edge.recipes import save_recipe
from edge.station import Station


@contextmanager
def line(config, mosquitto, heard_path):
    """Runs the service, and gives a function that waits for `count` messages on a topic."""

    def heard(level, count, **fields):
        limit_s = time.monotonic() + 90
        while time.monotonic() < limit_s:
            messages = [each.split(" ", 1) for each in heard_path.read_text().split("\n")[:-1]]
            bodies = [json.loads(body) for topic, body in messages if topic.endswith(f"/{level}")]
            bodies = [body for body in bodies if fields.items() <= body.items()]
            if len(bodies) >= count:
                return bodies
            time.sleep(0.05)
        pytest.fail(f"no {count} × {level} {fields} in:\n{heard_path.read_text()[-3000:]}")

    command = [sys.executable, "-m", "edge.cli.main", "run", "--config", config]
    with heard_path.open("w") as output:
        subscriber = mosquitto.subscriber(output, "-v", "-t", "woodscan/#")
    with subscriber, subprocess.Popen([*command, "--broker", mosquitto.url]) as service:
        try:
            yield heard
        finally:
            service.terminate()
            subscriber.terminate()
    assert service.returncode == 0


def test_demo_needs_no_broker_and_leaves_overlays(woodscan, tmp_path):
    done = woodscan("demo", "--pieces", 3, cwd=tmp_path)
    verdicts = [
        json.loads(each.split()[2]) for each in done.stdout.split("\n") if "/verdict" in each
    ]
    assert [(each["piece"], each["simulated"]) for each in verdicts] == [(1, 1), (2, 1), (3, 1)]
    assert {each["result"] for each in verdicts} == {1, 2}
    assert done.stdout.count("/defect ") == sum(each["defects"] for each in verdicts)
    assert cv2.imread(str(tmp_path / "woodscan-demo/piece-3.png")).shape[1] > 600


def test_planted_defects_arrive_within_a_millimetre(woodscan, mosquitto, tmp_path):
    config = tmp_path / "station.toml"
    woodscan("init", tmp_path, "--simulated")
    publish = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(mosquitto.port)]
    publish += ["-t", "woodscan/sim/trigger", "-m"]
    pieces = range(1, 9)
    with line(config, mosquitto, tmp_path / "heard") as heard:
        heard("status", 1, state="fault")
        subprocess.run([*publish, "early"], check=True)
        assert [(v["result"], v["reason"]) for v in heard("verdict", 1)] == [(3, 30)]
        woodscan("calibrate", "--config", config, "--yes")
        heard("status", 1, state="ready")
        for piece in pieces:
            subprocess.run([*publish, json.dumps({"piece": piece})], check=True)
            heard("record", 1, piece=piece)
        verdicts, defects = heard("verdict", 9)[1:], heard("defect", 1)

    assert [verdict["piece"] for verdict in verdicts] == list(pieces)
    station = Station(load_config(config))
    for verdict in verdicts:
        planted = station.sheet_for(verdict["piece"]).defects
        assert verdict["result"] == (2 if planted else 1)
        places = [(d["x_mm"], d["y_mm"]) for d in defects if d["piece"] == verdict["piece"]]
        for true in planted:
            assert pytest.approx((true.x_mm, true.y_mm), abs=1) in places

    pace = json.loads(woodscan("bench", "--config", config, "--pieces", 2, "--json").stdout)
    assert (pace["simulated"], pace["recipe"], pace["pieces"]) == (True, "default", 2)
    assert pace["pieces_per_minute"] == pytest.approx(60_000 / pace["cycle_ms"], abs=0.1)


def test_real_boards_from_a_folder_are_published(woodscan, mosquitto, data, tmp_path):
    model, config = tmp_path / "qda.tflite", tmp_path / "station.toml"
    woodscan("train", data / "boards/train", "--method", "qda", "--out", model)
    config.write_text('[station]\nid = "boards"\n[source]\nkind = "folder"\nfolder = "in"\n')
    save_recipe(tmp_path / "recipes", "default", model.read_bytes())
    (tmp_path / "in").mkdir()
    photographs = sorted((data / "boards/validation/images").iterdir())[:10]
    with line(config, mosquitto, tmp_path / "heard") as heard:
        for photograph in photographs:
            shutil.copy(photograph, tmp_path / "in")
        records = heard("record", len(photographs))
        events = heard("defect", 1)

    done = woodscan("inspect", *photographs, "--model", model, "--json")
    expected = [json.loads(each)["defects"] for each in done.stdout.splitlines()]
    assert [each["defects"] for each in sorted(records, key=lambda r: r["source"])] == expected
    assert len(events) == sum(map(len, expected))
    alone = woodscan("inspect", *photographs, "--model", model, "--json", "--threads", "1")
    assert [json.loads(each)["defects"] for each in alone.stdout.splitlines()] == expected

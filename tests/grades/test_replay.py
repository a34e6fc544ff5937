import csv
import json
import shutil
from contextlib import closing
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.true_grades import SHEET
from edge.audit.agreement import Judged, agreement, share
from edge.audit.replay import first_change
from edge.ct.demo import synthetic_model, write_stack
from edge.ct.scans import ScanInspector
from edge.evidence.keeper import EvidenceKeeper
from edge.grading import load_rules
from edge.recipes import save_recipe
from models.synthetic.log import SyntheticLog
from tests.grades.mill import (
    CLEAR,
    LARGE,
    PRICED_RULES,
    SMALL,
    Page,
    command,
    knot_model,
    output,
    photograph,
    printed_json,
    refusal,
    sent,
)

LOT = [CLEAR, CLEAR, SMALL, SMALL, LARGE]
ct_model = cache(lambda: synthetic_model(effort=0.1))


def test_replay_fails_when_a_piece_no_longer_gives_its_record(mill):
    station = mill()
    records = station.run([SMALL, LARGE])
    assert printed_json("replay") == records
    kept = station.layout.find(records[1]["id"])
    photograph(kept.folder / kept.manifest.original, SMALL)
    for arguments in (["replay"], ["replay", "--piece", 2]):
        done = command(*arguments)
        assert done.exit_code == 1 and "`result` DIFFERS: 2, now 1" in done.stderr
    assert "now give another record" in Page(output("report", "--piece", 2).strip()).text
    (kept.folder / kept.manifest.original).write_bytes(b"")
    assert "cannot be replayed" in command("replay").stderr

    station.sql("UPDATE pieces SET record = json_set(record, '$.grade', 1) WHERE seq = 1")
    assert "`grade` was altered" in refusal("replay", "--piece", 1)
    assert "No piece with kept frames" in refusal("replay", "--lot", "none")


def test_draft_rules_regrade_a_whole_lot_though_it_kept_no_frames(mill, rules_file):
    station = mill(evidence={"max_mb_per_day": 0})
    station.run([LARGE], lot="other")
    station.run(LOT, lot="L7")
    draft = rules_file(PRICED_RULES.replace("max_size = 20", "max_size = 10"), "draft.toml")
    [shift] = printed_json("replay", "--lot", "L7", "--rules", draft)
    assert (shift["pieces"], shift["changed"]) == (5, 2)
    assert shift["value"] == {"before": 33, "after": 23}
    assert shift["grades"]["B"] == {"A": 0, "reject": 2}
    assert "(-30.3%)" in output("replay", "--lot", "L7", "--rules", draft)
    assert printed_json("replay", "--rules", "rules.toml")[0]["changed"] == 0


def test_a_new_model_is_tried_on_the_kept_frames(mill):
    mill().run(LOT)
    Path("new.tflite").write_bytes(knot_model("stain"))
    assert "name `knot`" in refusal("replay", "--model", "new.tflite")
    output("recipe", "add", "new", "--model", "new.tflite")
    [shift] = printed_json("replay", "--recipe", "new")
    assert shift["passed"] == {"before": 4, "after": 2}
    [record] = printed_json("replay", "--recipe", "new", "--piece", 3)
    assert [defect["label"] for defect in record["defects"]] == ["stain"]


@pytest.mark.parametrize(
    "calls",
    [
        "piece,grade\n1,A\n2,B\n3,B\n4,A\n5,reject\n6,A\n7,\n",
        "piece,grade,human grade\n1.0,A,A\n2,A,B\n3,B,B\n4,B,A\n5,reject,reject\n6,A,A\n7,A,\n",
        "\ufeffGraded on Monday\r\n\r\nSheet;Note;Grade\r\n1;;a\r\n2;1,5;Grade B\r\n;;\r\n3;;b \r\n"
        "4;;A\r\n4;;a\r\n5;;CULL\r\n6;;A\r\n7;;\r\n",
    ],
)
def test_a_graders_file_gives_the_share_on_grade_above_below_and_on_value(mill, calls):
    mill().run(LOT)
    Path("grader.csv").write_text(calls, encoding="utf-8")
    [scores] = printed_json("replay", "--grader", "grader.csv")
    assert [scores[key]["pct"] for key in ("on_grade", "above", "below")] == [60, 20, 20]
    assert (scores["grades"]["B"]["A"], scores["on_value"]["pct"]) == (1, 100)
    assert (scores["left_out"]["not_found"], scores["left_out"]["ungraded"]) == (["6"], ["7"])


def test_the_stations_own_grades_never_pass_for_a_graders(mill):
    mill().run([SMALL])
    output("history", "--per-defect", "--out", "defects.csv")
    assert "human_grade" in refusal("replay", "--grader", "defects.csv")


def test_of_a_piece_that_is_listed_twice_the_row_with_a_grade_counts(mill):
    mill().run([CLEAR, SMALL])
    Path("grader.csv").write_text("piece,grade\n1,\n1,A\n2,A\n2,\n")
    printed = output("replay", "--grader", "grader.csv")
    assert printed.startswith("2 pieces")
    assert printed.splitlines()[-1].split()[:4] == ["2", "2", "A", "B"]


def test_a_report_is_named_after_its_piece_and_no_output_replaces_another_kind_of_file(mill):
    mill().run([LARGE], piece=11)
    assert output("report", "--piece", 11, "--out", "claims") == "claims/piece-11-seq-1.html\n"
    assert ".html" in refusal("report", "--piece", 11, "--out", "claim.pdf")
    assert ".json" in refusal("replay", "--out", "grader.csv")


def test_a_number_finds_its_piece_with_or_without_zeros_unless_that_leaves_doubt(mill):
    station = mill()
    for piece in (1, "007", "08", "008"):
        station.run([CLEAR], piece=piece)
    Path("grader.csv").write_text("piece,grade\n001,A\n7,A\n08,A\n")
    assert printed_json("replay", "--grader", "grader.csv")[0]["pieces"] == 3
    Path("grader.csv").write_text("piece,grade\n8,A\n")
    assert "['008', '08']" in refusal("replay", "--grader", "grader.csv")


def test_above_means_that_the_station_gave_the_better_grade(mill):
    mill().run([CLEAR, SMALL])
    Path("grader.csv").write_text("piece,grade\n1,B\n2,reject\n")
    [scores] = printed_json("replay", "--grader", "grader.csv")
    assert (scores["above"]["pct"], scores["on_value"]["pct"]) == (100, round(1600 / 7, 2))


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ("piece,lot,grade\n7,L1,E\n", "line 2: 'E' is not a grade"),
        ("piece,grade\n7,A\n7,B\n", "on line 2 and 'B' on line 3"),
        ("piece,grade\n,A\n", "line 2: the grade 'A' is for no piece"),
        ("piece,grade\n7,A\n", "Give --lot"),
        ("piece,grade\n8,A\n", "not among the stored pieces"),
        ("piece,colour\n7,A\n", "no column named 'grade'"),
    ],
)
def test_a_graders_file_that_leaves_doubt_is_refused(mill, calls, words):
    station = mill()
    for lot in ("L1", "L2"):
        station.run([CLEAR], lot=lot, piece=7)
    Path("grader.csv").write_text(calls)
    assert words in refusal("replay", "--grader", "grader.csv")


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 7), (480, 500), (20, 20)])
def test_intervals_of_shares_agree_with_scipy(count, total):
    expected = 100 * np.array(binomtest(count, total).proportion_ci(method="wilson"))
    assert share(count, total)["interval_pct"] == pytest.approx(expected, abs=0.006)


def test_the_interval_on_value_covers_the_truth_19_times_in_20(rules_file):
    rules, rng, covered = load_rules(rules_file(PRICED_RULES)), np.random.default_rng(0), 0
    truth_pct = 100 * (0.5 * (0.8 * 10 + 0.2 * 6) + 0.5 * (0.8 * 6 + 0.2 * 1)) / 8
    for _ in range(300):
        due = rng.integers(1, 3, 150)
        given = (due + (rng.random(150) < 0.2)) % 3
        judged = [
            Judged(*pair, rules, SHEET) for pair in zip(given.tolist(), due.tolist(), strict=True)
        ]
        low, high = agreement(judged)["on_value"]["interval_pct"]
        covered += low <= truth_pct <= high
    assert 0.91 < covered / 300 < 0.985


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        '=HYPERLINK("x")',
        "'; DROP TABLE pieces;--\"",
        "../../up",
        "[/b]{{7}}%",
    ],
)
def test_an_id_stays_text_everywhere(mill, tmp_path, text):
    station = mill()
    station.run([CLEAR])
    [record] = station.run([SMALL], piece=text, lot=text)
    one, lot = ("--piece", text), ("--lot", text)
    assert printed_json("history", *one) == printed_json("replay", *lot) == [record]
    assert text in output("history", *lot)
    for selection in (one, lot):
        path = Path(output("report", *selection).strip())
        assert path.parent == Path()
        page = Page(path)
        assert text in page.text and "script" not in page.tags
        assert all(link.startswith("data:") for link in page.links)
    assert Path(output("pin", *one, "--note", text).strip()).parent == station.layout.pinned
    assert not (tmp_path.parent / "up").exists()

    output("history", *lot, "--out", "lot.csv")
    [row] = csv.DictReader(Path("lot.csv").read_text().splitlines())
    assert row["piece"] == row["lot"] == ("'" + text if text[0] == "=" else text)
    assert "nobody has filled in its `human_grade`" in refusal("replay", "--grader", "lot.csv")
    Path("lot.csv").write_text(Path("lot.csv").read_text().replace(",B,,", ",B,A,"))
    [disputed] = printed_json("replay", "--grader", "lot.csv")[0]["disputed"]
    assert (disputed["piece"], disputed["grader"], disputed["station"]) == (text, "A", "B")


def test_a_file_name_that_is_not_utf8_or_holds_an_escape_does_no_harm(mill):
    [record] = mill().run([SMALL], source="caf\udce9\x1b[2J.png", piece="\x1b[2J")
    assert printed_json("replay") == printed_json("history") == [json.loads(json.dumps(record))]
    assert "\x1b" not in output("history") + output("replay")
    assert "caf\\udce9" in Page(output("report", "--seq", 1).strip()).text


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_ct_scan_replays_after_it_is_deleted_and_pins_with_all_its_files(mill, as_folder):
    station, log = mill(), SyntheticLog(3, 4)
    recipe = save_recipe(Path("recipes"), "logs", ct_model())
    Path("incoming/log").mkdir(parents=True)
    write_stack(Path("incoming/log.tif"), log)
    for index in range(log.slices):
        cv2.imwrite(f"incoming/log/{index}.png", log.slice(index)[0])
    inspector = ScanInspector(recipe.model, recipe.rules, station.config.inspection)
    inspection = inspector.inspect_file(Path("incoming", "log" if as_folder else "log.tif"))
    record = json.loads(json.dumps(station.store(inspection)))
    with closing(EvidenceKeeper(station.config)) as evidence:
        evidence.offer(sent(record), inspection, recipe)
    output("pin", "--seq", 1)
    for folder in ("incoming", station.layout.frames, station.layout.shared):
        shutil.rmtree(folder)
    assert record["result"] != 3 and printed_json("replay") == [record]
    assert "image" in Page(output("report", "--seq", 1).strip()).tags


def test_a_difference_deep_in_a_record_is_named():
    knot = {"label": "knot", "note": "x" * 300, "area_px": 40}
    said = first_change("defects", [knot, knot], [knot, knot | {"area_px": 42}])
    assert said == "`defects[1].area_px` DIFFERS: 40, now 42"
    assert first_change("defects", [knot, knot], []) == "`defects` DIFFERS: 2 of them, now 0"

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.leave_one_out import refitted
from calibration.files.spectra.record import Spectra
from calibration.files.spectra.table import read_spectra, write_spectra
from drivers.errors import InputError
from edge.spectra.analysis import analyse
from edge.spectra.conversion import convert
from models.spectra.spots import Sampling, read_spots
from models.spectra.validation import LDA, QDA


def analysed(path, **sampling):
    return json.loads(analyse(path, Sampling(**sampling), lambda _: None).as_json())


def test_aspen_and_poplar_by_specimen(data, woodscan):
    path = data / "spectra" / "aspen-poplar.csv"
    errors = json.loads(woodscan("spectra", "analyse", path, "--json").stdout)["error_pct"]
    spots = read_spots(path, Sampling())
    for name, pooling, expected in (("lda_raw", LDA, 9.6), ("qda_raw", QDA, 13.1)):
        theirs = refitted(spots.percent, spots.labels, pooling, spots.specimens) != spots.labels
        assert errors[name] == pytest.approx(100 * theirs.mean())
        assert round(errors[name], 1) == expected
    assert errors["recommended"] <= 11


def test_classes_too_small_for_raw_qda_are_named_and_shrinkage_helps(data):
    found = analysed(data / "spectra" / "bark-litter.csv")
    assert found["error_pct"]["qda_raw"] is None
    assert re.search(r"QDA on raw.*char \(21\)", " ".join(found["warnings"]))
    assert found["error_pct"]["recommended"] < found["error_pct"]["lda_raw"] - 10


def test_the_report_has_every_figure_and_keeps_labels_as_text(
    small_table, saved, woodscan, tmp_path
):
    label = "<b>[red]$\\x$"
    table = saved(small_table.read_text().replace("wane", label), "odd.csv")
    done = woodscan(
        "spectra", "analyse", table, "--out", tmp_path, "--merge", "knot=tight_knot,loose_knot"
    )
    page = (tmp_path / "analysis.html").read_text("utf-8")
    assert label in done.stdout and "Recommended:" in done.stdout
    assert "<b>" not in page and "&lt;b&gt;[red]" in page
    assert page.count("data:image/png") == 8
    nested = json.loads((tmp_path / "analysis.json").read_text())["recommended"]["nested"]
    assert "knot" in nested["by_group_pct"] and len(nested["confusion"]) == 8
    assert nested["overall_pct"] < nested["unmerged_pct"]


def test_a_spreadsheets_way_of_saving_changes_nothing(small_table, saved):
    text = small_table.read_text().replace(",", ";").replace(".", ",").replace("\n", "\r\n;;;\r\n")
    messy = read_spots(
        saved("\ufeffLot 7, spots\r\n" + text.replace("wane", " WANE", 2)), Sampling()
    )
    clean = read_spots(small_table, Sampling())
    assert (messy.classes, messy.labels.tolist()) == (clean.classes, clean.labels.tolist())
    assert np.array_equal(messy.percent, clean.percent)


@pytest.mark.parametrize(
    ("edit", "sampling", "cause"),
    [
        (lambda text: text.replace("wane", "bark", 2), {}, "too few spectra: 'bark' has 2"),
        (lambda text: text.replace("wane", "bark", 5), {}, "too few specimens.*'bark'"),
        (lambda text: text.replace("wane", "", 1), {}, r"spectrum 169 \(s21\) has no label"),
        (lambda text: text[:-300], {}, r"spectrum 192 \(wane, s23\) covers only"),
        (
            lambda text: re.sub(r"(s23(,[^,]+){9})(,[^,]+){9}", r"\1" + "," * 9, text),
            {},
            "480 and 580",
        ),
        (str, {"specimen_column": "tree"}, "no column 'tree'"),
        (str, {"merge": {"knot": ["dead_knot"]}}, "no class 'dead_knot'"),
        (str, {"range_nm": (900, 1000)}, "400 to 800 nm"),
    ],
)
def test_a_table_that_cannot_be_analysed_says_why(small_table, saved, edit, sampling, cause):
    with pytest.raises(InputError, match=cause):
        read_spots(saved(edit(small_table.read_text())), Sampling(**sampling))


def test_spectra_that_stop_at_780_are_not_extrapolated(saved):
    grid = np.arange(380, 781, 4)
    rows = [",".join(map(str, ["ab"[n % 2], *(grid / 1000 - n / 100)])) for n in range(6)]
    spots = read_spots(saved("\n".join([",".join(["label", *map(str, grid)]), *rows])), Sampling())
    assert spots.percent[0] == pytest.approx(np.arange(40, 79))
    assert "400 to 780 nm" in spots.notes[1] and "flatters" in spots.notes[0]


@settings(max_examples=15)
@given(
    st.lists(st.integers(3, 9), min_size=2, max_size=3),
    st.integers(2, 25),
    st.booleans(),
    st.booleans(),
)
def test_tiny_and_degenerate_tables_give_finite_results(
    tmp_path_factory, sizes, bands, known, flat
):
    values = np.random.default_rng(0).uniform(0.1, 0.9, (sum(sizes), bands)).round(1)
    values[:, 0] = 0.5 if flat else values[:, 0]
    columns = {"label": np.repeat(list("abc")[: len(sizes)], sizes).tolist()}
    columns |= {"specimen": [str(n % 2) for n in range(sum(sizes))]} if known else {}
    path = tmp_path_factory.getbasetemp() / "tiny.csv"
    write_spectra(path, Spectra(400 + 10.0 * np.arange(bands), values, "reflectance", 1, columns))
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        found = analysed(path)
    low, high = found["recommended"]["interval_pct"]
    assert low - 1e-9 <= found["error_pct"]["recommended"] <= high + 1e-9


def test_convert_gathers_instruments_on_one_grid(data, woodscan, tmp_path):
    files, out = data / "spectrometer-files", tmp_path / "all.csv"
    both = files / "licor-li1800-Rfr.PRN", files / "asd-Rfr-panel-50pc.tsv"
    woodscan("spectra", "convert", *both, "--quantity", "reflectance", "--label", "a", "--out", out)
    table, before = read_spectra(out), out.read_bytes()
    assert table.columns == {"label": ["a", "a"], "file": [path.name for path in both]}
    assert table.values[:, 0] == pytest.approx([0.05135, 0.518481227])
    assert np.isnan(table.values[:, table.wavelength_nm == 802]).ravel().tolist() == [True, False]

    refused = woodscan(
        "spectra", "convert", files / "licor-li1800-q-irrad.PRN", "--out", out, ok=False
    )
    assert "holds irradiance" in refused.stderr and out.read_bytes() == before


def test_neither_convert_nor_example_writes_over_measurements(woodscan, saved, tmp_path):
    scan = "Wavelength,Reflectance\n400,0.1\n500,0.2\n"
    first, second = saved(scan, "a.txt"), saved(scan, "b.txt")
    woodscan("spectra", "convert", "--out", first, second, ok=False)
    woodscan("spectra", "example", "--out", first, ok=False)
    assert first.read_text() == scan
    woodscan("spectra", "example", "--out", tmp_path / "spots.csv")
    assert read_spectra(tmp_path / "spots.csv").values.shape == (1600, 61)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("copies", [1, 3], ids=["constant wavelength", "pasted rows"])
def test_spectra_that_barely_vary_still_give_numbers(saved, copies):
    values = np.random.default_rng(0).normal(0.3, 0.01, (12 // copies, 2)).repeat(copies, axis=0)
    rows = (f"c{n // 6},s{n // 3},0.5,{a + n // 6 / 5},{b}" for n, (a, b) in enumerate(values))
    table = saved("\n".join(["label,specimen,400,600,800", *rows]))
    errors = json.loads(analyse(table, Sampling(), print).as_json())["error_pct"]
    assert errors == {"lda_raw": None, "qda_raw": None, "recommended": 0}


def test_converting_a_folder_again_takes_in_neither_its_own_table_nor_hidden_files(saved, tmp_path):
    for name in ("a.txt", "b.txt", ".DS_Store", "Thumbs.db", "desktop.ini", "~$spots.xlsx"):
        saved("Wavelength,Reflectance\n400,0.1\n500,0.2\n", name)
    for _ in range(2):
        table = convert([tmp_path], tmp_path / "all.csv", None, {}, print)
        assert table.columns["label"] == ["a", "b"]

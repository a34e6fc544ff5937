from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibration.files import tables
from calibration.files.spectra.curves import read_curve
from calibration.files.spectra.table import GrowingTable, read_spectra
from calibration.files.tables import read_table, write_table
from drivers.errors import InputError

CLEAN = "label,specimen,400,500,600\nknot,007,0.1,0.25,0.3\nclear,b2,0.4,0.5,0.625\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs": GERMAN.replace(";", "\t"),
    "title": "Spots of lot 7, 2nd shift\n\n" + GERMAN,
    "padded title": "Spots;;;;\n;;;;\n" + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "repeated header": CLEAN.replace("clear", "label,specimen,400,500,600\nclear"),
    "quoted commas": 'label,specimen,400,500,600\nknot,007,'
    '"0,1","0,25","0,3"\nclear,b2,"0,4","0,5","0,625"',
    "percent": "Class,specimen,400 nm,500 nm,600 nm\nknot,007,10,25,30\nclear,b2,40,50,62.5",
    "percent signs": "label,specimen,X400,X500,X600\nknot,007,10%,25%,30%\nclear,b2,40%,50%,62.5%",
    "micrometres": "0.6,0.5,0.4,LABEL,specimen\n0.3,0.25,0.1,knot,007\n0.625,0.5,0.4,clear,b2",
    "by column": "label;knot;clear\nspecimen;007;b2\n400;0,1;0,4\n500;0,25;0,5\n600;0,3;0,625",
}  # fmt: skip


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(saved, text):
    spectra = read_spectra(saved(text))
    assert spectra.columns == {"label": ["knot", "clear"], "specimen": ["007", "b2"]}
    assert spectra.wavelength_nm.tolist() == [400, 500, 600]
    np.testing.assert_allclose(spectra.values, [[0.1, 0.25, 0.3], [0.4, 0.5, 0.625]])


def test_numbered_columns_name_their_classes_wherever_the_wavelengths_are(saved):
    text = ",knot 1,wl,knot 2,clear 1,note\n0,10,900,20,30,ok\n1,11,1 000,21,31,\n"
    spectra = read_spectra(saved(text))
    assert spectra.columns["label"] == ["knot", "knot", "clear"]
    assert spectra.wavelength_nm.tolist() == [900, 1000]
    np.testing.assert_allclose(spectra.values, [[0.1, 0.11], [0.2, 0.21], [0.3, 0.31]])


@pytest.mark.parametrize("name", ["{} {} (%)", "{}_{} [%]", "{} ({})"])
@pytest.mark.parametrize("units", ["", "nm,%,%,%\n"])
def test_a_unit_is_no_part_of_a_numbered_columns_class(saved, name, units):
    names = [name.format(*each) for each in (("knot", 1), ("knot", 2), ("clear", 1))]
    text = f"wavelength,{','.join(names)}\n{units}400,10,20,30\n500,11,21,31\n"
    assert read_spectra(saved(text), "reflectance").columns["label"] == ["knot", "knot", "clear"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no spectra"),
        ("label,400,500\n", "header but no spectra"),
        (CLEAN.replace("0.25", "high"), "line 2: expected a number, found 'high'"),
        (CLEAN.replace("0.25", "0,25"), "line 2: 6 cells under a header of 5"),
        (CLEAN.replace("0.25", '"1,250"'), "decimals or thousands"),
        (CLEAN.replace("600", '"1,000"'), "thousands separators"),
        (CLEAN + "knot,c3,10,25,30\n", r"spectrum 3 \(knot, c3\).*percent among fractions"),
        (SAVED["percent"] + "\nknot,c3,0.1,0.2,0.3", "looks like a fraction"),
        (CLEAN + "knot,c3\n", "has no values"),
        ("Spectral radiance\n" + CLEAN, "holds radiance"),
        ("Reflected radiance\n" + CLEAN, "holds radiance"),
        ("log(1/reflectance)\n" + CLEAN, "holds absorbance"),
        ("label,Unit,400,500\na,W/m2/sr/nm,0.1,0.2", "holds radiance"),
        ("label,400,500\na,3000,4000\nb,3500,4500", "may be counts"),
        ("400,0.1\n500,0.2\n", "--quantity reflectance"),
        (CLEAN.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_spectra(saved(text))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_MB * 2**20 + 1)
    with pytest.raises(InputError, match="larger than"):
        read_table(tmp_path / "huge.csv")


def test_columns_are_found_by_name_below_a_title(saved):
    table = read_table(saved("Graded,by day\nPiece ID;Width\n007;1,5\n8;\n"), columns=["piece_id"])
    assert table.texts("piece id") == ["007", "8"]
    np.testing.assert_equal(table.numbers("WIDTH"), [1.5, np.nan])
    with pytest.raises(InputError, match="no column named 'grade'"):
        table.texts("grade")


@given(st.lists(st.text('ab=+-@,;" \né', min_size=1).map(str.strip).filter(bool), min_size=1))
def test_text_comes_back_as_written_and_is_never_a_formula(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_table(path, ["number", "text"], [[-1.5, text] for text in texts])
    table = read_table(path)
    assert table.texts("text") == texts
    assert set(table.numbers("number")) == {-1.5}
    cells = [row.cells[1] for row in tables.split_rows(path, path.read_text("utf-8"))]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize(
    "text",
    [
        "900 0.5 0.01\n1000 0.01 0.01",
        "900,0 0,5\n1000,0 0,01",
        "900, 0.5\n1000,0.01\n",
        "Filter 7\nWavelength (nm);T (%)\n1 000;1\n900;50",
        "OD,Wavelength\n0.30103,0.9\n2,1.0",
    ],
)
def test_a_curve_is_a_fraction_against_ascending_nanometres(saved, text):
    curve = read_curve(saved(text), fraction=True)
    assert curve.wavelength_nm.tolist() == [900, 1000]
    assert curve.at([900, 950, 1100], outside=0) == pytest.approx([0.5, 0.255, 0], abs=1e-6)


@given(
    st.lists(st.integers(-99_999, 999_999), min_size=2, max_size=6),
    st.sampled_from([(",", "."), (", ", "."), *product(["\t", ";", " ", "   "], ".,")]),
    st.integers(1, 3),
)
def test_any_separator_and_decimal_mark_give_the_same_numbers(
    tmp_path_factory, thousandths, marks, decimals
):
    pairs = [(400.5 + at, round(value / 1000, decimals)) for at, value in enumerate(thousandths)]
    lines = (f"{nm:.2f}|{value:.{decimals}f}".replace(".", marks[1]) for nm, value in pairs)
    path = tmp_path_factory.getbasetemp() / "pairs.txt"
    path.write_text("\n".join(lines).replace("|", marks[0]))
    curve = read_curve(path)
    assert list(zip(curve.wavelength_nm, curve.values, strict=True)) == pairs


def test_appending_keeps_every_row_and_column(saved):
    path = saved(GERMAN)
    GrowingTable(path).add([400, 500, 600], [0.7, 0.8, 0.9], {"label": "=wane", "time": "noon"})
    spectra = read_spectra(path)
    assert spectra.columns["label"] == ["knot", "clear", "=wane"]
    assert (spectra.columns["specimen"], spectra.columns["time"]) == (
        ["007", "b2", ""],
        ["", "", "noon"],
    )
    assert spectra.values[:, 2].tolist() == [0.3, 0.625, 0.9]


@pytest.mark.parametrize(
    ("grid", "quantity"), [((400, 500, 700), "reflectance"), ((400, 500, 600), "radiance")]
)
def test_a_row_that_does_not_fit_leaves_the_table_alone(saved, grid, quantity):
    path = saved(CLEAN)
    with pytest.raises(InputError, match="another file"):
        GrowingTable(path, quantity).add(grid, [0.1, 0.2, 0.3], {"label": "knot"})
    assert path.read_text() == CLEAN


def test_labels_that_a_spreadsheet_saved_in_its_own_code_page_are_not_rewritten(saved):
    content = CLEAN.replace("knot", "Bläue").encode("cp1252")
    path = saved(content)
    with pytest.raises(InputError, match="UTF-8"):
        GrowingTable(path).add([400, 500, 600], [0.1, 0.2, 0.3], {"label": "knot"})
    assert path.read_bytes() == content


def test_radiance_that_we_wrote_is_never_read_back_as_reflectance(tmp_path):
    path = tmp_path / "raw.csv"
    GrowingTable(path, "radiance").add([400, 500], [0.011, 0.012], {"label": "knot"})
    assert read_spectra(path, "radiance").values.tolist() == [[0.011, 0.012]]
    for quantity in (None, "reflectance"):
        with pytest.raises(InputError, match="holds radiance"):
            read_spectra(path, quantity)


def test_a_growing_table_keeps_new_columns_and_edits_made_between_rows(tmp_path):
    path = tmp_path / "t.csv"
    table = GrowingTable(path)
    for at, specimen in enumerate([None, None, "7", "7", None, "8"]):
        columns = {"label": "knto"} | ({"specimen": specimen} if specimen else {})
        table.add([400, 500], [0.1, at / 10], columns)
        if at == 3:
            path.write_bytes(path.read_bytes().replace(b"knto", b"knot"))
    spectra = read_spectra(path)
    assert spectra.columns == {
        "label": ["knot"] * 4 + ["knto"] * 2,
        "specimen": ["", "", "7", "7", "", "8"],
    }
    assert spectra.values[:, 1].tolist() == [0, 0.1, 0.2, 0.3, 0.4, 0.5]

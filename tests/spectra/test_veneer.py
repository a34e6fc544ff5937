import numpy as np
import pytest

from drivers.errors import InputError
from models.components import class_moments, eigenstructure, fit_components, scores_of
from models.evaluation.confusion import confusion_matrix
from models.spectra.validation import QDA, left_one_out
from models.synthetic.veneer import CLASSES, PlantedDefect, make_sheet, spot_spectra
from models.synthetic.veneer.reflectance import CLASS_INDEX, MEAN_WEIGHTS, PAPER_NM, WAVELENGTH_NM

TABLE_1 = [1059.36, 133.77, 25.75, 5.57, 1.79, 0.74, 0.19, 0.14]
ON_PAPER = np.isin(WAVELENGTH_NM, PAPER_NM)


def test_pooled_eigenvalues_are_those_of_the_papers_table_1():
    spots = spot_spectra(0, specimens=100, spots=10)
    eigenvalues = eigenstructure(class_moments(100 * spots.reflectance, spots.labels).pooled)[0]
    assert eigenvalues[:8] == pytest.approx(TABLE_1, rel=0.12)
    assert eigenvalues.mean() == pytest.approx(29.95, rel=0.06)


def test_difficulty_stays_that_of_the_papers_table_6():
    """Other tests' figures rest on this. Never change the veneer to make one of them pass."""
    counts = 0
    for seed in range(20):
        spots = spot_spectra(seed)
        scores = scores_of(fit_components(spots.reflectance, spots.labels, 7), spots.reflectance)
        counts += confusion_matrix(spots.labels, left_one_out(scores, spots.labels, QDA), 8)
    mistakes = counts.sum() - counts.trace()
    tight, loose = CLASS_INDEX["tight_knot"], CLASS_INDEX["loose_knot"]
    assert 100 * mistakes / counts.sum() == pytest.approx(4.74, abs=0.02)
    assert (counts[tight, loose] + counts[loose, tight]) / mistakes > 0.8


def test_pixels_of_sheets_vary_as_spot_spectra_do():
    weights, labels = [], []
    for seed in range(60):
        sheet = make_sheet(seed, mm_per_px=3)
        weights.append(sheet.scene.weights.reshape(len(sheet.scene.spectra), -1)[:, ::7].T)
        labels.append(sheet.labels.ravel()[::7])
    pixels = class_moments(np.vstack(weights), np.concatenate(labels))
    assert len(pixels.counts) == len(CLASSES)
    assert np.diag(pixels.pooled)[:8] * 1e4 == pytest.approx(TABLE_1, rel=0.4)
    assert np.abs((pixels.means - MEAN_WEIGHTS) @ sheet.scene.spectra[:, ON_PAPER]).max() < 0.03


@pytest.mark.parametrize("label", [each.name for each in CLASSES if each.role == "defect"])
def test_a_planted_defect_fills_its_box_and_stands_out_from_the_table(label):
    defect = PlantedDefect(label, 70, 12 if label == "wane" else 41, 60, 24)
    sheet = make_sheet(3, mm_per_px=0.5, length_mm=150, width_mm=90, defects=[defect])
    rows, columns = np.nonzero(sheet.labels > 1)
    assert set(sheet.labels[rows, columns]) == {CLASS_INDEX[label]}
    box_mm = 0.5 * np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    assert box_mm == pytest.approx([40, defect.y_mm - 12, 100, defect.y_mm + 12], abs=0.6)
    red = sheet.scene.spectra[:, WAVELENGTH_NM == 750].T @ sheet.scene.weights[:, rows, columns]
    assert red.min() > 0.1


def test_one_seed_is_one_sheet_at_any_scale_and_some_sheets_are_clear():
    coarse, fine = make_sheet(4, mm_per_px=3), make_sheet(4, mm_per_px=1)
    assert coarse.defects == fine.defects != []
    assert (coarse.labels == fine.labels[1::3, 1::3]).mean() > 0.98
    assert np.array_equal(coarse.scene.weights, make_sheet(4, mm_per_px=3).scene.weights)
    assert 3 < sum(not make_sheet(seed, mm_per_px=8).defects for seed in range(40)) < 20


def test_clear_wood_cannot_be_planted():
    with pytest.raises(InputError, match="tight_knot"):
        make_sheet(0, defects=[PlantedDefect("latewood", 50, 50, 10, 10)])

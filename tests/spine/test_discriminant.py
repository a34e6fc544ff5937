from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from calibration.bands import RGB
from calibration.cube import Cube
from drivers.errors import InputError
from models.card import WoodClass
from models.components import class_moments, fit_components, scores_of
from models.discriminant.from_images import train_on_images
from models.discriminant.gaussian import fit_discriminant
from models.discriminant.training import Samples, train_discriminant
from models.findings import INVALID, UNKNOWN, RunOptions
from models.model import Model, load_model
from models.projection import BandMismatch
from models.synthetic.veneer import spot_spectra
from tests.spine.sheets import CENTRES_NM, filters, mean_class_accuracy_pct, photograph

UNSEEN = range(1000, 1024)


def labelled_pixels(model, bands=None, **options):
    classifier = model.bind(bands or filters(), RunOptions(**options))
    labels, truth = [], []
    for seed in UNSEEN:
        cube, true, _ = photograph(seed, bands)
        labels.append(classifier.label_pixels(cube)[true != INVALID])
        truth.append(true[true != INVALID])
    return np.concatenate(labels), np.concatenate(truth)


def test_components_ignore_the_distance_between_classes():
    # Each class varies along y alone; the classes lie far apart along x.
    points = [[0, 0], [0, 2], [100, 0], [100, 2]]
    components = fit_components(points, [0, 0, 1, 1], 2)
    assert components.loadings == [[0, 1]]
    assert components.eigenvalues == [2]


@pytest.mark.parametrize(
    ("pooling", "oracle"),
    [(0, QuadraticDiscriminantAnalysis(tol=0)), (1, LinearDiscriminantAnalysis())],
)
def test_float_rule_agrees_with_scikit_learn(pooling, oracle):
    taught, unseen = spot_spectra(1), spot_spectra(2)
    components = fit_components(taught.reflectance, taught.labels, 7)
    scores, new = (scores_of(components, each.reflectance) for each in (taught, unseen))
    rule = fit_discriminant(class_moments(scores, taught.labels), pooling)
    expected = oracle.fit(scores, taught.labels).predict(new)
    assert (np.unique(taught.labels)[rule.predict(new)] == expected).mean() >= 0.999


@pytest.mark.parametrize("method", ["qda", "lda"])
def test_int8_agrees_with_float_on_unseen_sheets(method, qda, veneer_set):
    model = qda
    if method == "lda":
        model = Model.from_bytes(train_on_images(veneer_set, "lda", grain="horizontal"))
    quantized, truth = labelled_pixels(model)
    exact, _ = labelled_pixels(model, float_reference=True)
    assert (quantized == exact).mean() >= 0.995
    accuracy_pct = mean_class_accuracy_pct(exact, truth)
    assert accuracy_pct > 80
    assert mean_class_accuracy_pct(quantized, truth) == pytest.approx(accuracy_pct, abs=0.5)


def test_threads_and_tiles_change_no_label(qda):
    cube = photograph(5, length_mm=333, width_mm=211)[0]
    one, three = (qda.bind(cube.bands, RunOptions(threads=n)).label_pixels(cube) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_a_picture_wider_than_a_tile_is_labelled_as_its_parts_are(qda):
    cube = photograph(5, length_mm=333, width_mm=60)[0]
    wide = Cube(np.tile(cube.reflectance, 13), np.tile(cube.valid, 13), cube.bands)
    classifier = qda.bind(cube.bands, RunOptions(threads=2))
    expected = np.tile(classifier.label_pixels(cube), 13)
    assert (classifier.label_pixels(wide) != expected).mean() < 1e-4


@given(st.lists(st.floats(-50, 50, width=32), min_size=7, max_size=7))
def test_what_is_far_from_every_class_is_unknown(qda, reflectance):
    values = np.array(reflectance, np.float32).reshape(7, 1, 1)
    cube = Cube(values, np.ones((1, 1), bool), filters())
    exact = qda.bind(cube.bands, RunOptions(float_reference=True)).label_pixels(cube)
    assert exact[0, 0] != UNKNOWN or qda.bind(cube.bands).label_pixels(cube)[0, 0] == UNKNOWN


def test_filters_three_nanometres_off_cost_under_a_point(qda):
    shifted = mean_class_accuracy_pct(*labelled_pixels(qda, filters(shift_nm=3)))
    assert shifted > mean_class_accuracy_pct(*labelled_pixels(qda)) - 1


def test_the_order_of_the_bands_does_not_matter(qda):
    cube = photograph(5)[0]
    turned = replace(cube, reflectance=cube.reflectance[::-1], bands=filters(CENTRES_NM[::-1]))
    labels = [qda.bind(each.bands).label_pixels(each) for each in (cube, turned)]
    assert (labels[0] == labels[1]).mean() > 0.998


@pytest.mark.parametrize("missing", range(7))
def test_a_missing_band_is_refused(qda, missing):
    with pytest.raises(BandMismatch, match="cannot supply"):
        qda.bind(filters(CENTRES_NM[:missing] + CENTRES_NM[missing + 1 :]))


@pytest.mark.parametrize("bands", [RGB, filters(shift_nm=250)])
def test_other_bands_are_refused(qda, bands):
    with pytest.raises(BandMismatch):
        qda.bind(bands)


def samples_of(labels):
    roles = {"wood": "clear", "hole": "defect", "knot": "defect"}
    classes = [WoodClass(name=name, role=role, group=name) for name, role in roles.items()]
    labels = np.array(labels)
    values = np.random.default_rng(0).normal(0.7 - 0.2 * labels[:, None], 0.02, (len(labels), 3))
    return Samples(values, labels, np.arange(len(labels)) % 2, classes, RGB)


def test_a_class_that_was_never_shown_keeps_its_number():
    model = Model.from_bytes(train_discriminant(samples_of([0] * 50 + [2] * 50)))
    greys = np.broadcast_to(np.float32([0.7, 0.5, 0.3]), (3, 1, 3)).copy()
    labels = model.bind(RGB).label_pixels(Cube(greys, np.ones((1, 3), bool), RGB))
    assert labels.tolist() == [[0, UNKNOWN, 2]]


def test_a_class_with_too_few_samples_is_named():
    with pytest.raises(InputError, match="`knot` has 2"):
        train_discriminant(samples_of([0] * 50 + [2] * 2))


@given(where=st.floats(0, 0.999), cut=st.booleans())
def test_a_damaged_model_file_is_refused(qda, where, cut):
    content, at = bytearray(qda.content), int(where * len(qda.content))
    content[at] ^= 1
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(bytes(content[:at] if cut else content))


def test_a_missing_model_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.tflite"):
        load_model(tmp_path / "gone.tflite")


def test_a_set_that_shows_none_of_its_defects_is_refused():
    with pytest.raises(InputError, match="No defect is labelled"):
        train_discriminant(samples_of([0] * 50))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.stats import binomtest, gamma
from sklearn.decomposition import PCA

from benchmarks.leave_one_out import refitted
from models.components import class_moments, eigenstructure
from models.spectra import recommendation, structure, validation
from models.spectra.folds import deal_folds, without_each
from models.spectra.validation import LDA, QDA
from models.synthetic.veneer import spot_spectra


def clouds(seed, sizes, features=3):
    rng = np.random.default_rng(seed)
    parts = [
        rng.normal(size=(size, features)) @ rng.normal(size=(features, features))
        + rng.normal(size=features)
        for size in sizes
    ]
    return np.vstack(parts), np.repeat(np.arange(len(sizes)), sizes)


def test_the_papers_table_1_gives_its_table_3():
    leading = [1059.36, 133.77, 25.75, 5.57, 1.79, 0.74, 0.19, 0.14]
    values = np.array(leading + [(41 * 29.95 - sum(leading)) / 33] * 33)
    assert [structure.by_variance(values, share) for share in (0.95, 0.99, 0.999)] == [2, 3, 6]
    assert (structure.by_kaiser(values), structure.by_scree(values)) == (2, 2)


def test_bartlett_and_press_find_the_number_of_modes_that_was_planted():
    spots = spot_spectra(0)
    eigenvalues = eigenstructure(class_moments(spots.reflectance, spots.labels).pooled)[0]
    by_wavelength = structure.press(100 * spots.reflectance, spots.labels, spots.specimens % 5)[1]
    assert (structure.by_bartlett(eigenvalues, 1592), by_wavelength.argmin() + 1) == (8, 8)


def test_press_is_the_error_of_held_out_curves():
    values, labels = clouds(0, [30], features=5)
    folds, whole, unseen = np.arange(30) % 3, 0, 0
    for fold in range(3):
        pca, held = PCA(2).fit(values[folds != fold]), values[folds == fold]
        whole += np.square(held - pca.inverse_transform(pca.transform(held))).sum()
        for band, others in enumerate(~np.eye(5, dtype=bool)):
            rest = held - pca.mean_
            scores = np.linalg.lstsq(pca.components_.T[others], rest.T[others], rcond=None)[0]
            unseen += np.square(rest[:, band] - pca.components_[:, band] @ scores).sum()
    ours = [each[1] for each in structure.press(values, labels, folds)]
    assert ours == pytest.approx([whole / 150, unseen / 150])


def test_two_subspaces_each_lie_half_their_principal_angles_from_the_closest_directions():
    bases = np.linalg.qr(np.random.default_rng(0).normal(size=(2, 8, 3)))[0]
    halves = np.degrees(subspace_angles(*bases))[::-1] / 2
    np.testing.assert_allclose(structure.subspace_angles(bases.transpose(0, 2, 1)), [halves] * 2)


def test_the_probability_plot_uses_the_gamma_that_fits_the_traces():
    quantiles, traces = structure.gnanadesikan_lee(class_moments(*clouds(1, [20] * 6)))
    expected = gamma.ppf((np.arange(6) + 0.5) / 6, gamma.fit(traces, floc=0)[0])
    assert quantiles[traces.argsort()] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("pooling", [LDA, QDA])
def test_leaving_one_out_equals_refitting_scikit_learn(pooling):
    values, labels = clouds(2, [9, 30, 50])
    predicted = validation.left_one_out(values, labels, pooling)
    assert predicted.tolist() == refitted(values, labels, pooling).tolist()
    assert predicted.tolist() != validation.resubstituted(values, labels, pooling).tolist()


@given(
    st.integers(0, 10**6),
    st.lists(st.integers(6, 12), min_size=2, max_size=4),
    st.sampled_from([LDA, QDA]),
)
def test_leaving_one_out_equals_refitting_for_small_classes(seed, sizes, pooling):
    values, labels = clouds(seed, sizes)
    slow = validation.held_out(values, labels, np.arange(len(labels)), pooling)
    assert validation.left_one_out(values, labels, pooling).tolist() == slow.tolist()


def test_forward_selection_takes_what_separates_the_reporting_groups():
    labels = np.repeat([0, 1, 2, 3], 40)
    scores = np.random.default_rng(0).normal(size=(160, 4)) * [30, 1, 1, 1]
    scores[:, 1] += 20 * (labels % 2)
    scores[:, 3] += 6 * (labels // 2)
    for groups, best in (([0, 1, 0, 1], 1), ([0, 0, 1, 1], 3)):
        assert validation.select_forward(scores, labels, np.array(groups), QDA, 1)[
            0
        ].components == [best]
    assert validation.select_forward(scores, labels, np.arange(4), QDA, 2)[1].components == [1, 3]


@given(st.lists(st.integers(0, 30), min_size=2), st.integers(2, 12))
def test_no_specimen_is_split_between_folds(units, most):
    units = np.array(units)
    folds = deal_folds(units, units % 3, most)
    assert len(set(zip(units, folds, strict=True))) == len(set(units))
    assert set(folds) == set(range(min(most, len(set(units)))))


def test_the_interval_is_wilsons_for_lone_spectra_and_wider_when_specimens_fail_together():
    mistakes = np.arange(400) < 40
    wilson = binomtest(40, 400).proportion_ci(method="wilson")
    assert validation.error_interval(mistakes, np.arange(400)) == pytest.approx(wilson, abs=0.001)
    low, high = validation.error_interval(mistakes, np.arange(400) // 20)
    assert low < 0.03 and high > 0.3
    assert validation.error_interval(mistakes & False, np.arange(400) // 20)[1] > 0.15


def test_nested_error_is_chance_where_only_specimens_differ():
    rng = np.random.default_rng(0)
    units = np.repeat(np.arange(40), 5)
    values, labels = rng.normal(size=(40, 30))[units] + 0.1 * rng.normal(size=(200, 30)), units % 2
    folds = deal_folds(units, labels, 8)
    assert (validation.left_one_out(values, labels, LDA) != labels).mean() < 0.15
    assert (
        recommendation.nested(values, labels, units, np.arange(2), folds) != labels
    ).mean() > 0.35


def test_qda_is_recommended_only_where_covariances_differ():
    rng, units = np.random.default_rng(0), np.arange(400)
    values, labels = rng.normal(size=(400, 4)), units % 2
    assert recommendation.choose(values + 9 * labels[:, None], labels, units, np.arange(2)) == LDA
    assert (
        recommendation.choose(values * (1 + 4 * labels[:, None]), labels, units, np.arange(2))
        == QDA
    )


@given(st.integers(0, 999), st.lists(st.integers(1, 9), min_size=2, max_size=4), st.integers(2, 6))
def test_subtracting_a_fold_gives_the_moments_of_the_rest(seed, sizes, count):
    values, labels = clouds(seed, sizes)
    values = (values + 50).round()  # Ties leave some classes with no spread at all.
    folds = np.random.default_rng(seed).permutation(len(labels)) % count
    for held, taught, moments in without_each(values, 2 * labels, folds):
        rest = class_moments(np.delete(values, held, axis=0), np.delete(labels, held))
        assert taught.tolist() == np.unique(2 * np.delete(labels, held)).tolist()
        np.testing.assert_allclose(moments.means, rest.means)
        np.testing.assert_allclose(moments.covariances, rest.covariances, atol=1e-9)
        assert (np.diagonal(moments.covariances, axis1=1, axis2=2) >= 0).all()

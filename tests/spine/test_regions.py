import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from models.card import WoodClass
from models.findings import UNKNOWN
from models.regions import (
    connected,
    find_regions,
    majority_filter,
    piece_outline,
    smooth_labels,
    window,
)

CLASSES = [
    WoodClass(name="wood", role="clear", group="wood"),
    WoodClass(name="tight", role="defect", group="knot"),
    WoodClass(name="loose", role="defect", group="knot"),
    WoodClass(name="stain", role="defect", group="stain"),
]


def pictures(highest):
    shapes = st.tuples(st.integers(1, 14), st.integers(1, 14))
    return arrays(np.uint8, shapes, elements=st.integers(0, highest), fill=st.nothing())


def found(labels):
    regions = find_regions(labels, CLASSES, lambda *_: 1.0, min_area_px=12)
    return sorted((region.label, region.box_px) for region in regions)


@given(pictures(1))
def test_connected_patches_are_those_of_scipy(image):
    numbered, count = ndimage.label(image, np.ones((3, 3)))
    patches = []
    for box, mask in connected(image):
        (number,) = set(numbered[window(box)][mask])
        assert mask.sum() == (numbered == number).sum()
        patches.append(number)
    assert sorted(patches) == list(range(1, count + 1))


@given(pictures(3))
def test_majority_filter_picks_a_commonest_label_and_keeps_its_own_in_a_tie(labels):
    result = majority_filter(labels, range(4))
    for row, column in np.ndindex(labels.shape):
        near = labels[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
        votes = np.bincount(near.ravel(), minlength=4)
        assert votes[result[row, column]] == votes.max()
        if votes[labels[row, column]] == votes.max():
            assert result[row, column] == labels[row, column]


@given(pictures(3), st.integers(2, 5))
def test_smoothing_in_strips_leaves_no_seam(labels, threads):
    whole = smooth_labels(labels, CLASSES)
    np.testing.assert_array_equal(smooth_labels(labels, CLASSES, threads), whole)
    knots = np.isin(majority_filter(np.uint8([0, 1, 1, 3])[labels], [0, 1, 3]), 1)
    np.testing.assert_array_equal(np.isin(whole, (1, 2)), knots)


def test_a_knot_of_mixed_kinds_is_one_defect_and_a_speck_is_none():
    labels = np.zeros((40, 40), np.uint8)
    labels[5:25, 5:25], labels[5:25, 5:12], labels[30:33, 30:33] = 2, 1, 3
    assert found(labels) == [("loose", (5, 5, 25, 25))]


def test_a_knot_or_unknown_material_inside_a_stain_is_its_own_defect():
    labels = np.zeros((60, 60), np.uint8)
    labels[5:55, 5:55], labels[10:16, 10:16], labels[30:36, 30:36] = 3, 1, UNKNOWN
    assert found(labels) == [
        ("stain", (5, 5, 55, 55)),
        ("tight", (10, 10, 16, 16)),
        ("unknown", (30, 30, 36, 36)),
    ]


def test_holes_notches_and_splits_are_on_the_piece_and_a_chip_is_not():
    piece = np.zeros((100, 140), bool)
    piece[20:80, 30:120] = True
    brightness = np.where(piece, 0.6, 0.03)
    brightness[40:50, 60:70] = brightness[20:30, 90:100] = brightness[60:63, :] = 0.03
    brightness[5:12, 5:12] = 0.6
    np.testing.assert_array_equal(piece_outline(brightness), piece)

"""Scans as scanners and people save them."""

import cv2
import numpy as np
import pytest
import tifffile
from pydicom import Dataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from drivers.errors import InputError
from edge.ct.reading import open_scan

STACK = np.random.default_rng(0).integers(0, 250, (5, 40, 48)).astype(np.uint8)


def slices(path):
    return np.array(list(open_scan(path).slices()))


def write_dicom(path, pixels, along_mm, **tags):
    """Its slices are stacked along y, as when a disc lies flat on the bed."""
    data = Dataset()
    data.SOPClassUID, data.SOPInstanceUID = CTImageStorage, generate_uid()
    data.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 12)
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    data.update(
        {
            "SeriesInstanceUID": "1.2.3",
            "ImagePositionPatient": [0, along_mm, 7],
            "ImageOrientationPatient": [1, 0, 0, 0, 0, -1],
            "PixelSpacing": [0.5, 0.5],
            "RescaleSlope": 2,
            "RescaleIntercept": -1000,
        }
        | tags
    )
    data.save_as(path, enforce_file_format=True)


@pytest.fixture
def series(tmp_path):
    for name, index in zip("edcab", range(5), strict=True):
        write_dicom(
            tmp_path / f"IM_{name}", STACK[index], 1.25 * index - 3, InstanceNumber=9 - index
        )
    (tmp_path / "notes.txt").write_text("log 17")
    return tmp_path


@pytest.fixture
def numbered(tmp_path):
    for number, picture in enumerate(STACK, start=8):
        cv2.imwrite(str(tmp_path / f"Log2_{number}_v1.PNG"), picture)
    return tmp_path


def test_a_dicom_series_is_ordered_by_position_and_rescaled(series):
    scan = open_scan(series)
    assert (scan.mm_per_px, scan.slice_mm) == (0.5, 1.25)
    np.testing.assert_array_equal(slices(series), STACK * 2.0 - 1000)


def test_a_missing_dicom_slice_is_named_by_its_neighbours(series):
    (series / "IM_c").unlink()
    with pytest.raises(InputError, match=r"missing.*IM_d and IM_a are 2.5 mm apart"):
        open_scan(series)


@pytest.mark.parametrize(
    ("pixels", "along_mm", "tags", "words"),
    [
        (STACK[0], 3.25, {"SeriesInstanceUID": "1.2.4"}, "Mixed series"),
        (STACK[0, :36], 3.25, {}, "Mixed sizes.*48×36"),
        (STACK[0], 3.25, {"PixelSpacing": [0.7, 0.7]}, "Mixed sizes.*0.7 mm"),
        (STACK[0], 3.25, {"PixelSpacing": [0.5, 0.7]}, "square"),
        (STACK[0], 2, {}, "same position"),
        (STACK[0], 3.25, {"ImagePositionPatient": None}, "no Image Position"),
        (STACK, 3.25, {}, "5 frames"),
    ],
)
def test_a_stranger_in_a_series_is_named(series, pixels, along_mm, tags, words):
    write_dicom(series / "odd.dcm", pixels, along_mm, **tags)
    with pytest.raises(InputError, match=words) as refusal:
        open_scan(series)
    assert "odd.dcm" in str(refusal.value)


def test_numbered_pictures_are_read_in_the_order_of_their_numbers(numbered):
    np.testing.assert_array_equal(slices(numbered), STACK)


def test_a_missing_picture_is_named_by_its_number(numbered):
    (numbered / "Log2_10_v1.PNG").unlink()
    with pytest.raises(InputError, match=r"missing.*no number 10"):
        open_scan(numbered)


@pytest.mark.parametrize(
    ("name", "picture", "words"),
    [
        ("Log3_13_v1.png", STACK[0], "Mixed series"),
        ("overview.png", STACK[0], "Mixed series.*overview"),
        ("Log2_012_v1.png", STACK[0], "same number"),
        ("Log2_13_v1.png", STACK[0, :36], "Mixed sizes.*Log2_13"),
    ],
)
def test_a_stranger_among_pictures_is_refused(numbered, name, picture, words):
    cv2.imwrite(str(numbered / name), picture)
    with pytest.raises(InputError, match=words):
        slices(numbered)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw"}, {"bigtiff": True}, {"byteorder": ">"}]
)
def test_tiff_stacks_keep_their_values(tmp_path, dtype, options):
    tifffile.imwrite(tmp_path / "log.tif", STACK.astype(dtype), **options)
    np.testing.assert_array_equal(slices(tmp_path / "log.tif"), STACK)


@pytest.mark.parametrize("one_description", [False, True])
def test_an_imagej_stack_brings_its_scale(tmp_path, one_description):
    tifffile.imwrite(
        tmp_path / "log.tif",
        STACK.astype(">u2"),
        imagej=True,
        truncate=one_description,
        resolution=(20, 20),
        metadata={"axes": "ZYX", "unit": "cm", "spacing": 0.2},
    )
    scan = open_scan(tmp_path / "log.tif")
    assert (scan.mm_per_px, scan.slice_mm) == (0.5, 2.0)
    np.testing.assert_array_equal(slices(tmp_path / "log.tif"), STACK)


@pytest.mark.parametrize("name", ["slice.png", "slice.tif"])
def test_sixteen_bits_and_grey_saved_as_colour_are_read(tmp_path, name):
    for saved in (STACK[0].astype(np.uint16) * 200, cv2.cvtColor(STACK[0], cv2.COLOR_GRAY2BGR)):
        cv2.imwrite(str(tmp_path / name), saved)
        np.testing.assert_array_equal(slices(tmp_path / name)[0], np.atleast_3d(saved)[..., 0])


@pytest.mark.parametrize("kind", ["tif", "paged.tif", "dcm", "png"])
def test_a_file_cut_short_anywhere_is_refused_and_never_read_as_a_shorter_log(tmp_path, kind):
    path = tmp_path / f"log.{kind}"
    if kind == "dcm":
        write_dicom(path, STACK[0], 0)
    elif kind == "png":
        cv2.imwrite(str(path), STACK[0])
    else:
        tifffile.imwrite(path, STACK, compression="zlib" if kind == "paged.tif" else None)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 100, len(whole) // 40):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"log\."):
            slices(path)


def test_a_stack_with_oblong_pixels_is_refused_and_not_measured_by_one_side(tmp_path):
    scale = {"resolution": (2, 1), "metadata": {"axes": "ZYX", "unit": "mm"}}
    tifffile.imwrite(tmp_path / "log.tif", STACK, imagej=True, **scale)
    with pytest.raises(InputError, match=r"0\.5 by 1 mm"):
        open_scan(tmp_path / "log.tif")


def test_padding_becomes_air_and_any_other_signed_scale_is_kept(tmp_path):
    hounsfield, signed = STACK * 4.0 - 1000, STACK * 100.0 - 32768
    padded = hounsfield.copy()
    hounsfield[:, :9], padded[:, :9] = -1000, -3024
    for saved, read in ((padded, hounsfield), (signed, signed)):
        tifffile.imwrite(tmp_path / "log.tif", saved.astype(np.int16))
        np.testing.assert_array_equal(slices(tmp_path / "log.tif"), read)


@pytest.mark.parametrize(("air", "padding"), [(24, -2000), (31768, 0), (40, 0), (2000, np.nan)])
def test_the_padding_round_a_field_becomes_air_on_any_scale(tmp_path, air, padding):
    radius = np.hypot(*np.mgrid[-63.5:64, -63.5:64])
    wood = np.float32(air + 200 * (radius < 40))
    tifffile.imwrite(tmp_path / "log.tif", np.where(radius > 64, np.float32(padding), wood))
    np.testing.assert_array_equal(slices(tmp_path / "log.tif"), [wood])


def test_a_stack_that_states_no_spacing_leaves_it_to_the_user(tmp_path):
    scale = {"resolution": (2, 2), "metadata": {"axes": "ZYX", "unit": "mm"}}
    tifffile.imwrite(tmp_path / "log.tif", STACK, imagej=True, **scale)
    scan = open_scan(tmp_path / "log.tif")
    assert (scan.mm_per_px, scan.slice_mm) == (0.5, None)

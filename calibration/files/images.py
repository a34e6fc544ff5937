"""Images as cubes: ENVI, TIFF, PNG, JPEG, and the station's own `.npz` cubes."""

import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.bands import GREY, RGB, BandSet
from calibration.cube import Cube
from calibration.files.atomic import replacing
from calibration.files.envi import ENVI_DATA_SUFFIXES, read_envi
from calibration.files.raster import Raster, check_size
from drivers.errors import InputError

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg")
TIFF_SUFFIXES = (".tif", ".tiff")
IMAGE_SUFFIXES = (*PHOTO_SUFFIXES, *TIFF_SUFFIXES, ".hdr", ".npz")
"""Lower case. An ENVI cube is listed by its header, though its data file opens too."""

CUBE_FORMAT_VERSION = 1
_CUBE_STEPS = 20000
_CUBE_RANGE = (-1.6, 1.6)


def read_image(path: Path) -> Cube:
    """Integers are taken as a share of full scale, and floats as reflectance."""
    if path.suffix.lower() == ".npz":
        return _read_cube(path)
    raster = _read_raster(path)
    values = raster.values
    scale = raster.full_scale or (np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1)
    if scale == 1:
        reflectance = np.ascontiguousarray(values, dtype=np.float32)
    else:
        reflectance = np.multiply(values, np.float32(1 / scale), dtype=np.float32, order="C")
    valid = np.ones(values.shape[1:], dtype=bool) if raster.opaque is None else raster.opaque
    for band, stored in zip(reflectance, values, strict=True):
        if values.dtype.kind == "f":
            valid &= np.isfinite(band)
        if raster.no_data is not None:
            valid &= stored != raster.no_data
    if not valid.all():
        reflectance = np.where(valid, reflectance, np.float32(0))
    return Cube(reflectance, valid, raster.bands or _unnamed(len(values)))


def read_counts(path: Path) -> NDArray[Any]:
    """The file's own numbers, unscaled, as (band, row, column)."""
    return _read_raster(path).values


def write_cube(path: Path, cube: Cube, exact: bool = False) -> None:
    """Saves a cube with its bands, scale and validity; unless `exact`, in steps of 1/20000."""
    about = {
        "format_version": CUBE_FORMAT_VERSION,
        "bands": cube.bands.model_dump(),
        "mm_per_px": cube.mm_per_px,
        "simulated": cube.simulated,
    }
    values: NDArray[Any] = cube.reflectance
    if not exact:
        values = np.empty(values.shape, np.int16)
        for out, band in zip(values, cube.reflectance, strict=True):
            out[:] = np.rint(np.clip(band, *_CUBE_RANGE) * _CUBE_STEPS)
    with replacing(path) as file:
        np.savez(file, cube=json.dumps(about), reflectance=values, valid=cube.valid)


def _read_cube(path: Path) -> Cube:
    try:
        with np.load(path, allow_pickle=False) as stored:
            about = json.loads(stored["cube"].item())
            if about["format_version"] > CUBE_FORMAT_VERSION:
                raise InputError(f"{path} was saved by a later woodscan. Upgrade to open it.")
            reflectance, valid = stored["reflectance"], stored["valid"]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is cut short, or is not from `woodscan capture`.") from error
    if reflectance.dtype == np.int16:
        reflectance = np.multiply(reflectance, np.float32(1 / _CUBE_STEPS), dtype=np.float32)
    bands = BandSet.model_validate(about["bands"])
    return Cube(reflectance, valid, bands, about["mm_per_px"], about["simulated"])


def _read_raster(path: Path) -> Raster:
    suffix = path.suffix.lower()
    try:
        if suffix in PHOTO_SUFFIXES:
            return _read_photo(path)
        if suffix in TIFF_SUFFIXES:
            return _read_tiff(path)
        if suffix in (".hdr", *ENVI_DATA_SUFFIXES):
            return read_envi(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if suffix == ".dcm":
        raise InputError(f"{path} is a CT slice. Use `woodscan ct inspect`.")
    raise InputError(f"{path} is not a kind of image that woodscan reads: ENVI, TIFF, PNG or JPEG.")


def _read_photo(path: Path) -> Raster:
    """Pillow refuses a file that is cut short; OpenCV would fill the rest with grey."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(path) as opened:
            check_size(path, 3, opened.height, opened.width)
            ImageOps.exif_transpose(opened, in_place=True)
            grey = opened.mode in ("1", "L", "LA")
            if opened.mode.startswith("I"):
                return Raster(np.asarray(opened).astype(np.uint16)[None], GREY)
            mode = ("L" if grey else "RGB") + ("A" if opened.has_transparency_data else "")
            planes = np.stack(cv2.split(np.asarray(opened.convert(mode))))
    except (UnidentifiedImageError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable PNG or JPEG, or is too large.") from error
    bands = GREY if grey else RGB
    return Raster(planes[: len(bands)], bands, opaque=planes[-1] > 0 if "A" in mode else None)


def _read_tiff(path: Path) -> Raster:
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            series, page = tiff.series[0], tiff.pages.first
            if page.photometric not in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB):
                return _read_photo(path)  # a palette, CMYK or YCbCr
            rows, columns = page.imagelength, page.imagewidth
            planes = [each for each in tiff.series if each.shape == series.shape]
            check_size(path, len(planes) * series.size // (rows * columns), rows, columns)
            axes = (series.axes.index("Y"), series.axes.index("X"))
            parts = [
                np.moveaxis(each.asarray(), axes, (-2, -1)).reshape(-1, rows, columns)
                for each in planes
            ]
            values = np.concatenate(parts) if len(parts) > 1 else parts[0]
            is_rgb = page.photometric == tifffile.PHOTOMETRIC.RGB
            has_alpha = any(extra != 0 for extra in page.extrasamples)
            described = str(page.tags.valueof("GDAL_METADATA", ""))
            no_data = float(page.tags.valueof("GDAL_NODATA", "nan"))
    except (ValueError, IndexError, RuntimeError, ZeroDivisionError, zlib.error) as error:
        raise InputError(f"{path} is cut short, or is not a readable TIFF: {error}.") from error
    if is_rgb and has_alpha and len(values) == 4:
        return Raster(values[:3], RGB, opaque=values[3] > 0)
    named_nm = re.findall(r'role="description">\s*(\d{3,4}(?:\.\d+)?)\s*(?:nm)?\s*<', described)
    bands = BandSet.at_wavelengths(list(map(float, named_nm))) if named_nm else None
    return Raster(
        values,
        bands if bands and len(bands) == len(values) else None,
        no_data=None if np.isnan(no_data) else no_data,
    )


def _unnamed(count: int) -> BandSet:
    numbered = BandSet(names=tuple(f"band {index + 1}" for index in range(count)))
    return {1: GREY, 3: RGB}.get(count, numbered)

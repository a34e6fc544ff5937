import io

import numpy as np
import pytest
from PIL import Image

from edge.service.blanks import Blanks, find_blanks

WOOD = np.random.default_rng(0).integers(60, 200, (200, 300, 3), dtype=np.uint8)


def saved(kind, **options):
    file = io.BytesIO()
    Image.fromarray(WOOD).save(file, kind, **options)
    return file.getvalue()


@pytest.fixture
def blanks_of(tmp_path):
    def look(content):
        (tmp_path / "piece").write_bytes(content)
        return find_blanks([str(tmp_path / "piece")])

    return look


@pytest.mark.parametrize(
    "content",
    [saved("TIFF"), saved("JPEG", quality=98), saved("PNG"), (WOOD / 255).tobytes()],
    ids=["tiff", "jpeg", "png", "envi"],
)
def test_a_missing_end_or_middle_is_found_wherever_the_copy_paused(content, blanks_of):
    assert blanks_of(content) is Blanks.NONE
    for at in np.linspace(4096, 0.98 * len(content), 12).astype(int):
        assert blanks_of(content[:at].ljust(len(content), b"\0")) is Blanks.UNWRITTEN
        gap = content[:at] + bytes(4096) + content[at + 4096 :]
        assert blanks_of(gap) is Blanks.UNWRITTEN


def test_a_cameras_padding_and_a_last_black_row_are_no_blanks(blanks_of):
    padded = saved("JPEG", exif=b"Exif\0\0" + bytes(20_000)) + bytes(8192)
    assert blanks_of(padded) is Blanks.NONE
    assert blanks_of(WOOD.tobytes() + bytes(900)) is Blanks.NONE


@pytest.mark.parametrize(
    "masked",
    [
        np.pad(WOOD, [(10, 10), (0, 0), (0, 0)]),
        np.pad(WOOD, [(0, 10), (0, 50), (0, 0)]),
        np.pad(WOOD.transpose(2, 0, 1), [(0, 0), (0, 20), (0, 0)]),
    ],
    ids=["top", "side", "each band"],
)
def test_a_black_background_is_meant_unless_the_file_has_a_hole(masked, blanks_of, tmp_path):
    assert blanks_of(masked.tobytes()) is Blanks.BACKGROUND
    with (tmp_path / "piece").open("r+b") as file:
        file.truncate(1 << 20)
    assert find_blanks([file.name]) is Blanks.UNWRITTEN

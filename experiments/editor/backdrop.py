"""The floor-plan image under the layout."""

import io
import warnings
from pathlib import Path

from PIL import Image, ImageOps

from camnet.sim.errors import InputError

MOST_BYTES, MOST_SIDE = 50_000_000, 4096


def as_png(source: bytes | Path) -> bytes:
    """An image drawn anew, so that the page is never handed a file as it is."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            with Image.open(file, formats=["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"]) as opened:
                image = ImageOps.exif_transpose(opened).convert("RGBA")
    except FileNotFoundError:
        raise InputError(f"the floor plan {source!s} is not there; choose it again") from None
    except (OSError, ValueError, Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(
            "a floor plan must be a PNG, JPEG or the like, under 89 megapixels"
        ) from None
    image.thumbnail((MOST_SIDE, MOST_SIDE))
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue()

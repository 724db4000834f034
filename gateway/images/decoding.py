"""From a file to pixels. The first time, that happens in a confined worker."""

import hashlib
from io import BytesIO
from threading import Lock

from cachetools import LRUCache
from PIL import Image, ImageOps

from gateway.images.picture import Picture, Unusable
from grammars.confinement import Overrun, confined

MAX_PIXELS = 50_000_000
# Pillow hands some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP")

# A conversation's images come again on every turn.
_checked: LRUCache[str, int] = LRUCache(10_000)
_lock = Lock()


def decode(picture: Picture) -> Image.Image:
    """Upright and in RGB, with white behind what is transparent."""
    image = _opened(picture.data)
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def checked_picture(data: bytes, salt: str) -> Picture:
    digest = hashlib.sha256(salt.encode() + data).hexdigest()
    with _lock:
        pixels = _checked.get(digest)
    if pixels is None:
        try:
            pixels = confined(_count_pixels, data)
        except Overrun:
            raise Unusable("takes too long to decode") from None
        with _lock:
            _checked[digest] = pixels
    return Picture(data, digest, pixels)


def blank_picture() -> Picture:
    image, file = Image.new("RGB", (64, 64)), BytesIO()
    image.save(file, "PNG")
    return Picture(file.getvalue(), "blank", image.width * image.height)


def _opened(data: bytes) -> Image.Image:
    return Image.open(BytesIO(data), formats=_FORMATS)


def _count_pixels(data: bytes) -> int:
    too_large = Unusable(f"has more than {MAX_PIXELS:,} pixels")
    try:
        image = _opened(data)
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        raise Unusable(f"is broken, or is none of {', '.join(_FORMATS)}") from None
    return image.width * image.height

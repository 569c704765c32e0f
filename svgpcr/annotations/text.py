"""Users' text: whole files, names and colours."""

import json
import re
import unicodedata
from functools import lru_cache

from PIL import ImageColor

from svgpcr.errors import SvgpcrError

LONGEST_NAME = 200


def decoded(content: bytes, source: str, limit: int, error: type[SvgpcrError]) -> str:
    """A file's text, with or without a byte-order mark."""
    require_size(len(content), source, limit, error)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as cause:
        raise error(f"{source} is not Unicode text. Save it again as UTF-8.") from cause


def require_size(size: int, source: str, limit: int, error: type[SvgpcrError]) -> None:
    if size > limit:
        raise error(f"{source} is larger than the limit of {limit // 10**6} MB. Make it smaller.")


def tidy(value: object) -> str:
    """A name on one line, without stray spaces or control characters; empty if it is no name."""
    return _tidy(str(value)) if isinstance(value, str | int) else ""


@lru_cache(maxsize=4096)
def _tidy(text: str) -> str:
    plain = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", re.sub("[\u200b\ufeff]", "", text))
    return " ".join(unicodedata.normalize("NFC", plain).split())[:LONGEST_NAME].rstrip()


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """What two spellings of one name have in common: `Tumor`, `tumor ` and `TUMOR`."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


@lru_cache(maxsize=4096)
def hex_color(text: str) -> str | None:
    """A CSS colour as #rrggbb; None if it is none, or wholly transparent."""
    if rgba := re.fullmatch(r"rgba\((.*),\s*([\d.]+)\s*\)", text):
        text = f"rgb({rgba[1]})" if rgba[2].strip("0.") else ""
    try:
        rgb = ImageColor.getrgb(text)[:3]
        return "#" + bytes(rgb).hex()
    except ValueError:
        return None

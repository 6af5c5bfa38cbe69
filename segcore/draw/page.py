"""Self-contained HTML pages: templates with escaping on, and pictures as data URIs."""

import os
from base64 import b64encode
from io import BytesIO
from typing import Any

import jinja2
from PIL import Image

from segcore.write.atomic import atomic_path

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("segcore.draw"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
_TEMPLATES.filters["thousands"] = "{:,}".format


def write_page(path: str | os.PathLike, template: str, **content: Any) -> None:
    html = _TEMPLATES.get_template(template).render(content)
    with atomic_path(path) as temporary:
        temporary.write_text(html, "utf-8", errors="replace")  # a file name need not be valid Unicode


def jpeg_uri(image: Image.Image, quality: int = 75) -> str:
    return _data_uri(image, "jpeg", quality=quality, optimize=True)


def png_uri(image: Image.Image) -> str:
    return _data_uri(image, "png", compress_level=4)


def _data_uri(image: Image.Image, kind: str, **options: Any) -> str:
    buffer = BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{b64encode(buffer.getvalue()).decode()}"

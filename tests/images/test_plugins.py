"""HEIC and JPEG XL, whose decoders are installed apart."""

from importlib import metadata

import pytest
from record_support import run_python

PROGRAM = """
    import sys, numpy as np, fasttfr
    from pictures import draw, jpeg, save_files

    names = {"a.jpg": jpeg(), "b.heic": open("b.heic", "rb").read()}
    source = save_files("in", names | {"c.jxl": open("c.jxl", "rb").read()})
    sys.modules.update(pillow_heif=None, pillow_jxl=None)
    first = fasttfr.write_images(source, "out", shuffle=False)
    assert (first.records, len(first.skipped)) == (1, 2)
    assert fasttfr.write_images(source, "out", shuffle=False).resumed == 1

    del sys.modules["pillow_heif"], sys.modules["pillow_jxl"]
    second = fasttfr.write_images(source, "out", shuffle=False)
    assert (second.records, second.converted, second.skipped) == (3, 2, [])
    assert fasttfr.write_images(source, "out", shuffle=False).resumed == 1
    for pixels, _ in fasttfr.read_images("out"):
        assert np.abs(pixels - np.asarray(draw(), float)).mean() < 8
"""


def test_files_are_added_once_their_decoder_is_installed(tmp_path):
    try:
        metadata.version("pillow-heif"), metadata.version("pillow-jxl-plugin")
    except metadata.PackageNotFoundError as error:
        pytest.skip(str(error))
    run_python(
        """
        import pillow_heif, pillow_jxl
        from pictures import draw

        pillow_heif.register_heif_opener()
        draw().save("b.heic", quality=95)
        draw().save("c.jxl")
        """,
        tmp_path,
    )
    run_python(PROGRAM, tmp_path)

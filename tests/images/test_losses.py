"""Depth, bands and pages: what conversion keeps, what it refuses, and that it tells of the rest."""

import io
import json
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from image_support import ENCODED, convert_one, exif, rows, with_alpha
from pictures import draw, encoded, jpeg, save_files
from PIL import Image, features
from record_support import run_python

import fasttfr
from fasttfr._pixels.encode import encode_png

DEEP = np.random.default_rng(0).integers(0, 65536, (24, 32)).astype(np.uint16)
COLOUR = np.dstack([DEEP, ~DEEP, DEEP // 2])
GREY = Image.fromarray(DEEP)
MORE = {"save_all": True, "append_images": [draw(1)]}
DEPTH, BANDS, PAGES = "to 8 bits", "lost the bands", "every frame"


def tiff(samples, bits, bands, photometric, more=None):
    """Of 24 x 32 pixels, with the first two values of each tag in its entry."""
    tags = {256: [32], 257: [24], 258: [bits], 259: [1], 262: [photometric], 273: [8]}
    tags |= {277: [bands], 278: [24], 279: [len(samples)]} | (more or {})
    entries = b"".join(
        struct.pack("<HHI2H", tag, 3, len(values), *[*values, 0][:2])
        for tag, values in sorted(tags.items())
    )
    head = b"II*\0" + struct.pack("<I", 8 + len(samples))
    return head + samples + struct.pack("<H", len(tags)) + entries + bytes(4)


def with_overview():
    overview = draw().resize((16, 12))
    overview.encoderinfo = {"tiffinfo": {254: 1}}
    data = encoded(draw(), "TIFF", save_all=True, append_images=[overview])
    with Image.open(io.BytesIO(data)) as image:
        image.seek(1)
        if image.tag_v2.get(254) != 1:
            pytest.skip("this Pillow gives all pages the same tags")
    return data


def said(source, out, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = fasttfr.write_images(source, out, **options)
    assert not report.skipped
    return [str(each.message) for each in caught if each.category is UserWarning]


def losses(tmp_path, data, **options):
    texts = said(save_files(tmp_path / "in", {"a.png": data}), tmp_path / "out", **options)
    found = [kind for kind in (DEPTH, BANDS, PAGES) if kind in "".join(texts)]
    assert len(texts) == bool(found)
    return found


DEEP_GREY = {
    "tiff": encoded(GREY, "TIFF"),
    "lzw": encoded(GREY, "TIFF", compression="tiff_lzw"),
    "big-endian": encoded(Image.frombytes("I;16B", (32, 24), DEEP.byteswap().tobytes()), "TIFF"),
    "white is zero": tiff((~DEEP).tobytes(), 16, 1, 0),
    "pgm": b"P5 32 24 65535\n" + DEEP.astype(">u2").tobytes(),
    "jpeg 2000": encoded(GREY, "JPEG2000"),
}


@pytest.mark.parametrize("options", [{}, {"encoding": "png"}, {"resize": 99, "fit": "longer"}])
@pytest.mark.parametrize("kind", DEEP_GREY)
def test_deep_grey_keeps_every_value(tmp_path, kind, options):
    assert losses(tmp_path, DEEP_GREY[kind], **options) == []
    (row,) = fasttfr.Reader(tmp_path / "out", "auto")
    assert np.array_equal(Image.open(io.BytesIO(row[ENCODED])), DEEP)
    ((image, _),) = fasttfr.read_images(tmp_path / "out", channels=1)
    assert np.array_equal(image[..., 0], DEEP >> 8)


@pytest.mark.parametrize("channels", [None, 1, 3, 4])
def test_tensorflow_decodes_the_same_sixteen_bits(tmp_path, channels):
    tf = pytest.importorskip("tensorflow")
    row = convert_one(tmp_path, DEEP_GREY["tiff"], channels=channels)
    planes = [DEEP, DEEP, DEEP, np.full_like(DEEP, 65535)][: channels or 1]
    assert np.array_equal(tf.io.decode_png(row[ENCODED], dtype=tf.uint16), np.dstack(planes))
    assert row["image/channels"] == len(planes)


def test_deep_grey_is_turned_or_keeps_its_orientation(tmp_path):
    data = encoded(GREY, "TIFF", exif=exif(6))
    stored = Image.open(io.BytesIO(convert_one(tmp_path, data, orientation="stored")[ENCODED]))
    assert np.array_equal(stored, DEEP) and stored.getexif()[0x0112] == 6
    upright = convert_one(tmp_path, data, orientation="upright")[ENCODED]
    assert np.array_equal(Image.open(io.BytesIO(upright)), np.rot90(DEEP, -1))


def test_twelve_bits_are_scaled_and_keep_every_level(tmp_path):
    packed = bytes.fromhex("".join(f"{value >> 4:03x}" for value in DEEP.ravel().tolist()))
    assert losses(tmp_path, tiff(packed, 12, 1, 1)) == []
    (row,) = fasttfr.Reader(tmp_path / "out", "auto")
    assert np.array_equal(Image.open(io.BytesIO(row[ENCODED])), DEEP & 0xFFF0)


DEEP_SGI = encoded(draw(), "SGI", bpc=2)
CASES = {
    "resized": (DEEP_GREY["tiff"], {"resize": 8}, []),
    "to jpeg": (encoded(GREY, "PNG"), {"encoding": "jpeg"}, [DEPTH]),
    "to raw": (DEEP_GREY["pgm"], {"encoding": "raw"}, [DEPTH]),
    "colour tiff": (tiff(COLOUR.tobytes(), 16, 3, 2), {}, []),
    "colour ppm": (b"P6\n# 8\n32 24\n1023\n" + (COLOUR >> 6).astype(">u2").tobytes(), {}, []),
    "colour png": (encode_png(COLOUR), {"channels": 1}, []),
    "kept colour png": (encode_png(COLOUR), {"check": "decode"}, []),
    "sgi": (DEEP_SGI, {"encoding": "jpeg"}, [DEPTH]),
    "deep bands": (tiff(bytes(24 * 32 * 8), 16, 4, 2, {338: [0]}), {"channels": 3}, [BANDS]),
    "padding": (tiff(b"\xff" * (24 * 32 * 4), 8, 4, 2), {}, []),
    "alpha": (encoded(with_alpha(draw()), "PNG"), {"encoding": "raw"}, []),
    **{name: (encoded(draw(), name, **MORE), {}, [PAGES]) for name in ("GIF", "WEBP")},
    "apng": (encoded(draw(), "PNG", **MORE), {"resize": 8}, [PAGES]),
    "kept apng": (encoded(draw(), "PNG", **MORE), {}, []),
    **{
        f"plain {name}": (encoded(draw(), name), {"resize": 8}, [])
        for name in ("JPEG", "PNG", "TIFF", "GIF", "WEBP", "BMP", "PPM", "JPEG2000", "ICO")
    },
}


@pytest.mark.parametrize("case", CASES)
def test_each_loss_is_named(tmp_path, case):
    data, options, expected = CASES[case]
    assert losses(tmp_path, data, **options) == expected


@pytest.mark.parametrize("options", [{"channels": 3}, {"encoding": "raw"}])
@pytest.mark.parametrize("tags", [{}, {338: [0]}])
def test_an_unspecified_fourth_band_is_no_alpha(tmp_path, tags, options):
    bands = np.asarray(with_alpha(draw()))
    assert losses(tmp_path, tiff(bands.tobytes(), 8, 4, 2, tags), **options) == [BANDS]
    assert np.array_equal(next(fasttfr.read_images(tmp_path / "out"))[0], bands[..., :3])


@pytest.mark.parametrize("tags", [{}, {338: [0]}])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_an_unspecified_fourth_band_is_refused_until_channels_decide(tmp_path, tags, dtype):
    bands = WITH_ALPHA.astype(dtype)
    data = tiff(bands.tobytes(), 8 * bands.itemsize, 4, 2, tags)
    reason = convert_one(tmp_path, data)
    assert "channels=3 to drop it, or channels=4 to keep it" in reason
    assert losses(tmp_path, data, channels=4, overwrite=True) == []
    assert np.array_equal(loaded(tmp_path / "out", dtype, channels=4), bands)


@pytest.mark.parametrize("options", [{}, {"encoding": "png"}, {"resize": 8}])
@pytest.mark.parametrize(
    "data", [DEEP_SGI, tiff(bytes(24 * 32 * 8), 16, 4, 5)], ids=["sgi", "cmyk tiff"]
)
def test_depth_that_cannot_be_decoded_is_refused_until_eight_bits_are_asked(
    tmp_path, data, options
):
    reason = convert_one(tmp_path, data, **options)
    assert "only 8 of the 16 bits" in reason and "encoding='raw'" in reason
    assert losses(tmp_path, data, encoding="raw", overwrite=True) == [DEPTH]


def fits(*axes):
    cards = ["SIMPLE  = T", "BITPIX  = 8", f"NAXIS   = {len(axes)}"]
    cards += [f"NAXIS{number}  = {length}" for number, length in enumerate(axes, 1)]
    return "".join(card.ljust(80) for card in [*cards, "END"]).ljust(2880).encode() + bytes(2880)


@pytest.mark.parametrize("data", [fits(8, 6), fits(8, 6, 1), encoded(draw(), "PPM") + b"\n"])
def test_a_stack_of_one_is_a_picture(tmp_path, data):
    assert losses(tmp_path, data) == []


def test_a_sound_tiff_that_has_no_decoder_is_not_called_damaged(tmp_path):
    file, planes = io.BytesIO(), COLOUR.transpose(2, 0, 1)
    options = {"photometric": "minisblack", "planarconfig": "separate"}
    pytest.importorskip("tifffile").imwrite(file, planes, **options)
    assert convert_one(tmp_path, file.getvalue()).endswith("save it again")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (encoded(draw(), "PPM") * 2, "stack of pages"),
        (encoded(GREY.convert("I"), "PPM") * 2, "stack of pages"),
        (fits(8, 6, 3), "stack of pages"),
        (encoded(draw(), "TIFF", **MORE), "stack of pages"),
        (encoded(GREY, "TIFF", save_all=True, append_images=[GREY] * 4), "stack of pages"),
        (tiff(bytes(24 * 32 * 5), 8, 5, 2, {338: [0, 0]}), "5 bands"),
    ],
    ids=["PPMs", "deep PGMs", "FITS cube", "pages", "deep pages", "bands"],
)
def test_a_stack_is_a_skip_and_is_never_loaded_in_part(tmp_path, data, reason):
    source = save_files(tmp_path / "in", {"a.tif": data, "b.jpg": jpeg(), "c.jpg": jpeg(1)})
    with pytest.warns(UserWarning, match="skipped"):
        report = fasttfr.write_images(source, tmp_path / "out")
    assert [reason in skip.reason for skip in report.skipped] == [True]
    with fasttfr.Writer(tmp_path / "whole.tfrecord") as writer:
        writer.write({"image": data})
    with pytest.raises(fasttfr.ImageError, match=reason):
        loaded(tmp_path / "whole.tfrecord")


def loaded(source, dtype="uint16", **options):
    return next(iter(fasttfr.ImageLoader(source, dtype=dtype, **options)))[0]


def deflated_tiff(samples):
    return tiff(zlib.compress(samples.tobytes()), 16, 3, 2, {259: [8]})


WITH_ALPHA = np.dstack([COLOUR, DEEP[::-1]])
DEEP_COLOUR = {
    "png": (encode_png(COLOUR), COLOUR),
    "png with alpha": (encode_png(WITH_ALPHA), WITH_ALPHA),
    "grey png with alpha": (encode_png(WITH_ALPHA[..., 2:]), WITH_ALPHA[..., 2:]),
    "tiff": (tiff(COLOUR.tobytes(), 16, 3, 2), COLOUR),
    "tiff with alpha": (tiff(WITH_ALPHA.tobytes(), 16, 4, 2, {338: [2]}), WITH_ALPHA),
    "deflated tiff": (deflated_tiff(COLOUR), COLOUR),
    "ppm": (b"P6 32 24 65535\n" + COLOUR.astype(">u2").tobytes(), COLOUR),
}


@pytest.mark.parametrize("kind", DEEP_COLOUR)
def test_deep_colour_keeps_every_value(tmp_path, kind):
    data, expected = DEEP_COLOUR[kind]
    assert losses(tmp_path, data) == []
    assert np.array_equal(loaded(tmp_path / "out", channels=None), expected)


def test_deep_alpha_is_blended_onto_white_and_colour_becomes_grey(tmp_path):
    losses(tmp_path, encode_png(WITH_ALPHA))
    alpha = WITH_ALPHA[..., 3:] / 65535
    blended = COLOUR * alpha + 65535 * (1 - alpha)
    assert abs(loaded(tmp_path / "out") - blended).max() <= 0.5
    assert (
        abs(loaded(tmp_path / "out", channels=1)[..., 0] - blended @ [0.299, 0.587, 0.114]).max()
        < 2
    )


@pytest.mark.parametrize("size", [(9, 13), (24, 50), (60, 70)])
@pytest.mark.parametrize("when", ["written", "loaded"])
def test_twelve_bits_are_resized_as_pillow_resizes_floats(tmp_path, size, when):
    levels = 1000 + (COLOUR >> 4)
    assert losses(tmp_path, encode_png(levels), resize=size if when == "written" else None) == []
    planes = [Image.fromarray(levels[..., n].astype(np.float32)) for n in range(3)]
    expected = np.dstack([each.resize(size[::-1], Image.Resampling.BICUBIC) for each in planes])
    assert abs(loaded(tmp_path / "out", size=size) - expected).max() < 2


def test_deep_floats_follow_the_range_the_mean_and_the_layout(tmp_path):
    losses(tmp_path, encode_png(COLOUR))
    mean, std = (0.1, 0.2, 0.3), (0.5, 1, 2)
    options = {"value_range": (-1, 1), "mean": mean, "std": std, "channels_first": True}
    expected = (COLOUR / 65535 * 2 - 1 - mean) / std
    found = loaded(tmp_path / "out", "float32", **options)
    np.testing.assert_allclose(found.transpose(1, 2, 0), expected, atol=1e-6)


def test_deep_pictures_are_padded_and_flipped_as_others_are(tmp_path):
    smooth = np.asarray(draw())
    sources = [tmp_path / "shallow", tmp_path / "deep"]
    for out, pixels in zip(sources, [smooth, smooth * np.uint16(257)], strict=True):
        fasttfr.write_images([pixels] * 8, out, encoding="png")
    options = {"size": (20, 21), "fit": "pad", "flip": True, "batch_size": 8}
    shallow, deep = (loaded(source, **options) for source in sources)
    assert np.array_equal(shallow, loaded(sources[0], "uint8", **options) * np.uint16(257))
    assert abs(shallow / 257 - deep / 257).mean() < 0.5


def test_an_overview_is_no_page(tmp_path):
    assert losses(tmp_path, with_overview()) == []


def test_ten_bit_avif_is_a_photograph_and_a_deeper_or_lossless_one_is_refused(tmp_path):
    """Pillow cannot write these. pillow-heif 0.18 did, from one colour."""
    if "avif" not in features.get_supported_modules():
        pytest.skip("this Pillow has no AVIF")
    files = {path.stem: path.read_bytes() for path in Path(__file__).parent.glob("avif/*")}
    assert losses(tmp_path / "photograph", files["10-bit"]) == []
    assert abs(loaded(tmp_path / "photograph/out") / [50000, 30000, 10000] - 1).max() < 0.05
    assert "8 of the 12 bits" in convert_one(tmp_path, files["12-bit"])
    assert "8 of the 10 bits" in convert_one(tmp_path, files["10-bit-lossless"])


def test_avif(tmp_path):
    if "avif" not in features.get_supported_modules():
        pytest.skip("this Pillow has no AVIF")
    assert losses(tmp_path / "still", encoded(draw(), "AVIF")) == []
    assert losses(tmp_path / "moving", encoded(draw(), "AVIF", **MORE)) == [PAGES]


WITH_PLUGINS = """
    import io, warnings, numpy as np, pillow_heif, pillow_jxl, fasttfr
    from pictures import draw, encoded, save_files
    from PIL import Image, ImageFile

    deep = np.random.default_rng(0).integers(0, 65536, (64, 64, 3)).astype(np.uint16)
    grey = Image.fromarray(deep[..., 0])

    def heic(**options):
        file = io.BytesIO()
        pillow_heif.from_bytes("RGB;16", (64, 64), deep.tobytes()).save(file, **options)
        return file.getvalue()

    files = {"phone.heic": heic(), "cut.heic": heic()[:-200]}
    files["scan.heic"] = heic(quality=-1, chroma=444, matrix_coefficients=0)
    files |= {"plain.jxl": encoded(draw(), "JXL"), "deep.jxl": encoded(grey, "JXL", lossless=True)}
    files["boxed.jxl"] = encoded(grey.resize((33, 21)), "JXL", use_container=True)
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    for out, size in [("whole", None), ("small", 8)]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            report = fasttfr.write_images(save_files("in", files), out, resize=size)
        assert [each.path for each in report.skipped] == ["in/cut.heic"], report
        assert ["skipped" in str(each.message) for each in caught] == [True], caught
    rows = fasttfr.Reader("whole", "auto")
    formats = {row["image/filename"]: row["image/format"] for row in rows}
    assert (formats[b"phone.heic"], formats[b"scan.heic"]) == (b"jpeg", b"png")
    loader = fasttfr.ImageLoader("whole", dtype="uint16", target="image/filename")
    (scan,) = [pixels for pixels, name in loader if name == b"scan.heic"]
    assert np.array_equal(scan >> 6, deep >> 6)
"""


def test_heic_and_jpeg_xl(tmp_path):
    try:
        metadata.version("pillow-heif"), metadata.version("pillow-jxl-plugin")
    except metadata.PackageNotFoundError as error:
        pytest.skip(str(error))
    run_python(WITH_PLUGINS, tmp_path)


@pytest.mark.parametrize("compression", [1, 8], ids=["plain", "deflated"])
def test_deep_colour_in_separate_planes_keeps_every_value(tmp_path, compression):
    planes = [plane.tobytes() for plane in COLOUR.transpose(2, 0, 1)]
    planes = planes if compression == 1 else list(map(zlib.compress, planes))
    *offsets, at = np.cumsum([8, *map(len, planes)]).tolist()
    # The three offsets and sizes stand behind the samples, and their tags point there.
    lists = struct.pack("<6H", *offsets, *map(len, planes))
    tags = {259: [compression], 284: [2], 273: [at, 0, 0], 279: [at + 6, 0, 0]}
    assert losses(tmp_path, tiff(b"".join(planes) + lists, 16, 3, 2, tags)) == []
    assert np.array_equal(loaded(tmp_path / "out"), COLOUR)


@pytest.mark.parametrize("bands", [3, 4])
@pytest.mark.parametrize(
    "layout",
    [
        {"rowsperstrip": 5, "predictor": True},
        {"tile": (16, 16), "byteorder": ">"},
        {"bigtiff": True, "rowsperstrip": 7},
        {"extratags": [(0x0112, "H", 1, 3, True)]},
    ],
    ids=["strips", "tiles", "big", "turned"],
)
def test_planes_as_tifffile_writes_them(tmp_path, layout, bands):
    tifffile, file = pytest.importorskip("tifffile"), io.BytesIO()
    pixels = WITH_ALPHA[..., :bands]
    options = {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib"}
    tifffile.imwrite(file, pixels.transpose(2, 0, 1), **options, **layout)
    assert losses(tmp_path, file.getvalue()) == []
    expected = pixels[::-1, ::-1] if "extratags" in layout else pixels
    assert np.array_equal(loaded(tmp_path / "out", channels=None), expected)


@pytest.fixture
def mixed(tmp_path):
    files = {f"{n}.jpg": jpeg(n) for n in range(6)}
    files |= {f"deep-{n}.tif": DEEP_SGI for n in range(5)}
    return save_files(tmp_path / "in", files | {f"film-{n}.gif": CASES["GIF"][0] for n in range(3)})


def test_one_warning_has_the_counts_however_the_job_ran(mixed, tmp_path):
    options = {"encoding": "jpeg", "shards": 3, "split": {"train": 0.5, "test": 0.5}}
    (text,) = said(mixed, tmp_path / "out", **options)
    assert f"5 images went down to 8 bits a sample, such as {mixed / 'deep-'}" in text
    assert f"3 images lost every frame but the first, such as {mixed / 'film-'}" in text
    assert said(mixed, tmp_path / "out", **options) == [text]
    next((tmp_path / "out").glob("train-00001*")).unlink()
    assert said(mixed, tmp_path / "out", **options) == [text]
    said(mixed, tmp_path / "parts", part=(0, 2), **options)
    assert said(mixed, tmp_path / "parts", part=(1, 2), **options) == [text]
    with ThreadPoolExecutor(2) as executor:
        assert said(mixed, tmp_path / "tasks", executor=executor, **options) == [text]


def test_only_shards_with_losses_store_them(mixed, tmp_path):
    with pytest.warns(UserWarning, match="in conversion"):
        report = fasttfr.write_images(
            mixed, tmp_path / "out", shards=14, shuffle=False, encoding="jpeg"
        )
    shards = json.loads((tmp_path / "out/_fasttfr/train.json").read_text())["shards"]
    expected = [None] * 6 + [{"depth": [1, 0]}] * 5 + [{"pages": [1, 0]}] * 3
    assert [shard.get("losses") for shard in shards] == expected
    assert len(rows(report)) == 14

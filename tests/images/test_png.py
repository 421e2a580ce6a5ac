"""PNGs of every kind: their pixels beside Pillow's, and their check beside TensorFlow's decoder."""

import io
import random
import tracemalloc
import zlib

import numpy as np
import pytest
from image_support import ENCODED, convert_one, exif, pixels_of, rows
from pictures import save_files
from PIL import Image, PngImagePlugin
from png_support import GREY, INDEXED, PNG_KINDS, RGB, RGBA, chunk, on_white, random_png
from reading_support import command, records

import fasttfr
from fasttfr._native import describe_png, probe
from fasttfr._pixels import png as fast_path
from fasttfr._pixels.decode import DecodeOptions, check, decode
from fasttfr._skips import UnusableImage

PICTURE = random_png(0, RGB, height=40, width=50)
STREAM = zlib.compress(PICTURE.rows)


def passes_check(data):
    try:
        check(data, DecodeOptions(), probe(data))
    except UnusableImage:
        return False
    return True


def tensorflow_decodes(tf, data):
    try:
        tf.io.decode_png(data)
    except tf.errors.InvalidArgumentError:
        return False
    return True


def expected(rgba, channels):
    if channels == 4:
        return rgba
    return np.atleast_3d(Image.fromarray(on_white(rgba)).convert("L" if channels == 1 else "RGB"))


@pytest.mark.parametrize("kind", PNG_KINDS, ids=str)
def test_every_kind_passes_the_check_and_gives_its_pixels(kind):
    for seed, (height, width) in enumerate([(1, 2), (2, 1), (3, 5), (9, 33)]):
        png = random_png(seed, *kind, height=height, width=width)
        assert fast_path._is_beyond_doubt(describe_png(png.file()))
        assert fast_path._damage(describe_png(png.file())) is None
        assert not passes_check(png.file(zlib.compress(png.rows[:-1])))
        for channels in (1, 3, 4):
            pixels = decode(png.file(), DecodeOptions(channels)).pixels
            assert np.array_equal(pixels, expected(png.rgba, channels))


@pytest.mark.parametrize("piece", [7, 100, fast_path._PIECE])
def test_the_core_decodes_the_usual_kinds_as_pillow_does(monkeypatch, piece):
    monkeypatch.setattr(fast_path, "_PIECE", piece)
    files = [random_png(1, *kind, height=13, width=21).file() for kind in PNG_KINDS]
    usual = [data for data in files if describe_png(data).is_usual]
    assert len(usual) == 12
    for data in usual:
        image = Image.open(io.BytesIO(data)).convert("RGBA")
        modes = {2: "LA", 4: "RGBA"} | ({} if probe(data).channels % 2 == 0 else {1: "L", 3: "RGB"})
        for channels, mode in modes.items():
            pixels = fast_path.decode_png(describe_png(data), channels)
            assert np.array_equal(pixels, np.atleast_3d(image.convert(mode)))


def test_a_usual_picture_never_reaches_pillow(tmp_path, monkeypatch):
    monkeypatch.delattr(PngImagePlugin.PngImageFile, "_open")
    assert np.array_equal(
        pixels_of(convert_one(tmp_path, PICTURE.file(), encoding="raw")), PICTURE.rgba[..., :3]
    )
    assert convert_one(tmp_path, PICTURE.file(), check="decode")[ENCODED] == PICTURE.file()
    assert len(list(fasttfr.ImageLoader(tmp_path / "one-out", size=8))) == 1
    assert command("verify", tmp_path / "one-out", "--images").status == 0


def with_window(stream, bits):
    first = (bits - 8) << 4 | 8
    return bytes([first, -(first << 8) % 31]) + stream[2:]


def with_gap_in_its_codes(data):
    """One block whose 257 codes have 9 bits each, and so leave half of their space unused."""
    lengths = ["000"] * 19
    lengths[3] = lengths[6] = "100"  # one bit each for the lengths 0 and 9
    bits = "101" + "00000" + "00000" + "1111" + "".join(lengths) + "1" * 257 + "0"
    bits += "".join(f"{symbol:09b}" for symbol in [*data, 256])
    block = int(bits[::-1], 2).to_bytes(-(-len(bits) // 8), "little")
    return b"\x78\x01" + block + zlib.adler32(data).to_bytes(4, "big")


def small_window(data):
    compressor = zlib.compressobj(wbits=9)
    return compressor.compress(data) + compressor.flush()


LAST_ROW = len(PICTURE.rows) - 151
REPEATING = zlib.compress(PICTURE.rows[: 10 * 151] * 4)
SURPLUS = zlib.compress(PICTURE.rows + bytes(5000))
HARMLESS = {
    "one-byte chunks": [STREAM[at : at + 1] for at in range(len(STREAM))],
    "empty chunks": [b"", STREAM[:-4], b"", STREAM[-4:], b""],
    "stored blocks": [zlib.compress(PICTURE.rows, 0)],
    "small window": [small_window(PICTURE.rows)],
    "window as large as the rows": [with_window(STREAM, 13)],
    "data after the stream": [STREAM + b"more"],
    "chunk after the stream": [STREAM, b"more"],
    "too much data": [SURPLUS],
}
FATAL = {
    "bad first filter": [zlib.compress(b"\5" + PICTURE.rows[1:])],
    "bad last filter": [zlib.compress(PICTURE.rows[:LAST_ROW] + b"\xff" + bytes(150))],
    "a row too few": [zlib.compress(PICTURE.rows[:LAST_ROW])],
    "cut": [STREAM[:-100]],
    "no checksum": [STREAM[:-4]],
    "half a checksum": [STREAM[:-2]],
    "wrong checksum": [STREAM[:-1] + bytes([STREAM[-1] ^ 1])],
    "too much data, and cut": [SURPLUS[:-6]],
    "reaching beyond its window": [with_window(REPEATING, 9)],
    "gap in the codes": [with_gap_in_its_codes(PICTURE.rows)],
}


@pytest.mark.parametrize("case", HARMLESS)
def test_a_harmless_oddity_is_stored_and_loaded(tmp_path, case):
    data = PICTURE.file(*HARMLESS[case])
    assert convert_one(tmp_path, data, check="decode")[ENCODED] == data
    ((pixels, _),) = fasttfr.read_images(tmp_path / "one-out")
    assert np.array_equal(pixels, PICTURE.rgba[..., :3])


@pytest.mark.parametrize("case", FATAL)
def test_a_bad_stream_behind_good_checksums_is_found(tmp_path, case):
    data = PICTURE.file(*FATAL[case])
    assert "PNG that cannot be decoded" in convert_one(tmp_path, data, check="decode")
    stored = records([{"image": data}], tmp_path / "bad.tfrecord")
    assert command("verify", stored, "--images").status == 1


def test_tensorflow_agrees_on_these(tf):
    for case, streams in (HARMLESS | FATAL).items():
        assert tensorflow_decodes(tf, PICTURE.file(*streams)) == (case in HARMLESS), case


def test_tensorflow_decodes_every_kind_alike_and_indexes_beyond_the_palette_too(tf):
    for kind in PNG_KINDS:
        png = random_png(2, *kind, height=9, width=33)
        assert np.array_equal(tf.io.decode_png(png.file(), 3), png.rgba[..., :3]), kind


def test_no_mangled_stream_passes_that_tensorflow_refuses(tf):
    rng, verdicts = random.Random(0), []
    for seed in range(600):
        png = random_png(seed, *rng.choice(PNG_KINDS), height=rng.randint(1, 12), width=40)
        repeating = (png.rows[: rng.randint(1, 900)] * len(png.rows))[: len(png.rows)]
        body = bytearray(png.rows if seed % 2 else (byte % 5 for byte in repeating))
        body[rng.randrange(len(body))] = rng.randrange(8)
        stream = bytearray(with_window(zlib.compress(body), rng.choice([8, 9, 15, 15])))
        if seed % 3 == 0:
            stream[rng.randrange(2, len(stream))] ^= 1 << rng.randrange(8)
        cut = rng.randrange(len(stream))
        data = png.file(bytes(stream[:cut]), bytes(stream[cut:]))
        verdicts.append(passes_check(data))
        assert tensorflow_decodes(tf, data) or not verdicts[-1], seed
        assert verdicts[-1] or seed % 3 == 0 or not tensorflow_decodes(tf, data), seed
    assert 200 < sum(verdicts) < 450


def test_a_png_that_is_converted_gets_the_check_too(tmp_path):
    """Pillow alone would take some of these, and leave missing rows black."""
    cases = [FATAL[case] for case in ("no checksum", "bad last filter", "cut", "wrong checksum")]
    for case in [*cases, [zlib.compress(PICTURE.rows[:1510])]]:
        assert "cannot be decoded" in convert_one(tmp_path, PICTURE.file(*case), encoding="raw")


def peak_memory(call):
    call()  # which may import
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_stream_far_beyond_the_declared_size_is_not_inflated():
    data = PICTURE.file(zlib.compress(PICTURE.rows + bytes(64 << 20)))
    passed, peak = peak_memory(lambda: passes_check(data))
    assert not passed and peak < 3 << 20
    picture, peak = peak_memory(lambda: decode(data, DecodeOptions(4)))
    assert np.array_equal(picture.pixels, PICTURE.rgba) and peak < 1 << 20


def test_a_large_picture_is_inflated_in_pieces():
    file = io.BytesIO()
    Image.new("L", (8000, 5000), 7).save(file, "PNG", compress_level=1)
    data, room = file.getvalue(), 3 * fast_path._PIECE
    passed, peak = peak_memory(lambda: passes_check(data))
    assert passed and peak < room
    picture, peak = peak_memory(lambda: decode(data, DecodeOptions()))
    assert (picture.pixels == 7).all() and peak < 8000 * 5000 + room


HUGE = zlib.compress(b"a " * 800_000)
METADATA = {
    "huge text": chunk(b"zTXt", b"note\0\0" + HUGE),
    "huge xmp": chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + HUGE),
    "huge profile": chunk(b"iCCP", b"name\0\0" + HUGE),
    "unknown compression": chunk(b"zTXt", b"note\0\7text"),
    "wrong checksum": chunk(b"tEXt", b"note\0text", intact=False),
    "wrong transparency": chunk(b"tRNS", bytes(2), intact=False) + chunk(b"tRNS", bytes(300)),
    "empty chunks": b"".join(map(chunk, [b"gAMA", b"pHYs", b"sRGB", b"cHRM", b"iCCP", b"acTL"])),
    "stray frames": chunk(b"fcTL", b"\xff" * 26) + chunk(b"fdAT", bytes(9)),
}
KINDS = [(RGB, 8), (INDEXED, 4), (RGBA, 16), (GREY, 8, False, True)]


def with_metadata(png, case):
    return [png.file(before=METADATA[case]), png.file(after=METADATA[case])]


@pytest.mark.filterwarnings("ignore:in conversion, 2 images went down to 8 bits")
@pytest.mark.parametrize("options", [{"check": "decode"}, {"encoding": "raw"}])
@pytest.mark.parametrize("case", METADATA)
def test_metadata_that_libpng_passes_over_stops_nothing(tmp_path, case, options):
    pngs = [random_png(3, *kind, height=6, width=7) for kind in KINDS]
    files = [data for png in pngs for data in with_metadata(png, case)]
    source = save_files(tmp_path / "in", {f"{n}.png": data for n, data in enumerate(files)})
    out, limit = tmp_path / "out", PngImagePlugin.MAX_TEXT_CHUNK
    fasttfr.write_images(source, out, shuffle=False, **options)
    loaded = [pixels for pixels, _ in fasttfr.ImageLoader(out, size=(6, 7), batch_size=None)]
    assert np.array_equal(loaded, np.repeat([on_white(png.rgba) for png in pngs], 2, axis=0))
    assert command("verify", out, "--images").status == 0
    assert limit == PngImagePlugin.MAX_TEXT_CHUNK


def test_tensorflow_passes_over_that_metadata(tf):
    for case in METADATA:
        assert all(tensorflow_decodes(tf, data) for data in with_metadata(PICTURE, case)), case


@pytest.mark.parametrize("case", METADATA)
def test_a_mask_may_have_such_metadata(tmp_path, case):
    mask = random_png(4, GREY, height=40, width=50)
    images = save_files(tmp_path / "images", dict.fromkeys(["0.png", "1.png"], PICTURE.file()))
    files = with_metadata(mask, case)
    masks = save_files(tmp_path / "masks", {f"{n}.png": data for n, data in enumerate(files)})
    written = rows(fasttfr.write_images(images, tmp_path / "out", masks=masks))
    key = "image/segmentation/class/encoded"
    foreign = [row | {key: data} for row, data in zip(written, files, strict=True)]
    for source in (tmp_path / "out", records(foreign, tmp_path / "foreign.tfrecord")):
        loaded = fasttfr.ImageLoader(source, size=(40, 50), batch_size=2, target="mask")
        assert np.array_equal(next(iter(loaded))[1], [mask.rgba[..., 0]] * 2)


@pytest.mark.parametrize("interlaced", [False, True])
def test_the_orientation_is_applied(tmp_path, interlaced):
    png = random_png(5, RGB, interlaced=interlaced, height=6, width=7)
    data = png.file(before=chunk(b"eXIf", exif(6).removeprefix(b"Exif\0\0")))
    row = convert_one(tmp_path, data, encoding="raw", orientation="upright")
    assert np.array_equal(pixels_of(row), np.rot90(png.rgba[..., :3], -1))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("frames", "is_first", "lost"), [(1, True, False), (1, False, True), (2, True, True)]
)
def test_an_animation_loses_its_other_frames(interlaced, frames, is_first, lost):
    png = random_png(6, RGB, interlaced=interlaced, height=6, width=7)
    control = chunk(b"acTL", frames.to_bytes(4, "big") + bytes(4))
    data = png.file(before=control + chunk(b"fcTL", bytes(26)) * is_first)
    picture = decode(data, DecodeOptions(4, finds_losses=True))
    assert picture.losses == ("pages",) * lost and np.array_equal(picture.pixels, png.rgba)

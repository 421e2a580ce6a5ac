"""The probe's verdicts, on pictures drawn here and against TensorFlow's decoders."""

import io
import random
import struct
import zlib

import pytest
from PIL import Image

from fasttfr._native import probe

HEIGHT, WIDTH = 24, 40
SOF0, SOF2, SOF3, DHT, DAC = 0xC0, 0xC2, 0xC3, 0xC4, 0xCC
SOS, DQT, DNL, DRI, DHP, APP1, COM = 0xDA, 0xDB, 0xDC, 0xDD, 0xDE, 0xE1, 0xFE
EOI = b"\xff\xd9"
ORIENTATION_TAG = 0x0112


def draw(image_format, mode="RGB", **options):
    noise = random.Random(0).randbytes(3 * WIDTH * HEIGHT)
    picture = Image.frombytes("RGB", (WIDTH, HEIGHT), noise)
    picture = picture.quantize(16) if mode == "P" else picture.convert(mode)
    file = io.BytesIO()
    picture.save(file, image_format, **options)
    return file.getvalue()


def exif(orientation, byte_order=">"):
    tags = Image.Exif()
    tags.endian = byte_order
    tags[ORIENTATION_TAG] = orientation
    return tags.tobytes()


def overwrite(data, offset, *values):
    return data[:offset] + bytes(values) + data[offset + len(values) :]


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


def segment_spans(jpeg, marker):
    """Yield (start, end) of each such segment, in a file with no thumbnail."""
    start = 0
    while (start := jpeg.find(bytes([0xFF, marker]), start)) >= 0:
        end = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4], "big")
        yield start, end
        start = end


def edit(jpeg, marker, offset, *values, nth=0):
    """Overwrite bytes of a segment, counting from the start of its body."""
    start, _ = list(segment_spans(jpeg, marker))[nth]
    return overwrite(jpeg, start + 4 + offset, *values)


def without(jpeg, marker):
    for start, end in reversed(list(segment_spans(jpeg, marker))):
        jpeg = jpeg[:start] + jpeg[end:]
    return jpeg


def before(jpeg, marker, inserted):
    start, _ = next(segment_spans(jpeg, marker))
    return jpeg[:start] + inserted + jpeg[start:]


def chunk(name, body=b"", *, intact=True):
    checksum = zlib.crc32(name + body) ^ (not intact)
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum)


def header(width=4, height=4, depth=8, colour_type=0, methods=(0, 0, 0)):
    return chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, *methods))


def png(*chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks) + chunk(b"IEND")


JPEG = draw("JPEG")
PROGRESSIVE = draw("JPEG", progressive=True)
THUMBNAILED = before(JPEG, DQT, segment(APP1, exif(1) + draw("JPEG", "L")))
LOSSLESS = edit(JPEG, SOF0, -3, SOF3)
FRAME = next(JPEG[start:end] for start, end in segment_spans(JPEG, SOF0))
SCAN = next(JPEG[start:end] for start, end in segment_spans(JPEG, SOS))

ROWS = zlib.compress(bytes(4 * 5))
PIXELS = chunk(b"IDAT", ROWS)
INDEXED = header(colour_type=3)
PALETTE = chunk(b"PLTE", bytes(6))
TEXT = chunk(b"tEXt", b"key\0value")

SOUND = {
    "baseline": JPEG,
    "progressive": PROGRESSIVE,
    "grey": draw("JPEG", "L"),
    "cmyk": draw("JPEG", "CMYK"),
    "restart markers": draw("JPEG", restart_marker_blocks=1),
    "thumbnail": THUMBNAILED,
    "standard huffman tables left out": without(JPEG, DHT),
    "bad huffman table that no scan uses": before(JPEG, SOS, segment(DHT, b"\3\2" + bytes(17))),
    "one id for every component": edit(
        edit(JPEG, SOF0, 9, 1, 0x11, 1, 1), SOS, 3, 1, 0x11, 1, 0x11
    ),
    "junk between segments": before(JPEG, SOF0, b"junk\xff\0"),
    "fill bytes": JPEG[:-2] + b"\xff\xff" + EOI,
    "comment after the scan": JPEG[:-2] + segment(COM, b"note") + EOI,
    "data after the end marker": JPEG + b"\xff\xd8 more",
    **{f"png {mode}": draw("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "png 16-bit": png(header(width=2, depth=16), PIXELS),
    "transparent palette": draw("PNG", "P", transparency=0),
    "transparent colour": draw("PNG", transparency=(1, 2, 3)),
    "transparency beyond the palette": png(INDEXED, PALETTE, chunk(b"tRNS", bytes(3)), PIXELS),
    "transparency after the pixels": png(INDEXED, PALETTE, PIXELS, chunk(b"tRNS", b"\0")),
    "transparency with a wrong checksum": png(
        INDEXED, PALETTE, chunk(b"tRNS", b"\0", intact=False), PIXELS
    ),
    "pixels in one-byte chunks": png(header(), *(chunk(b"IDAT", bytes([b])) for b in ROWS)),
    "data after the end chunk": png(header(), PIXELS) + b"more",
}

DAMAGED = {
    "empty": (b"", "empty"),
    "cut in the header": (JPEG[:100], "cut short"),
    "cut in the scan": (JPEG[:-50], "cut short"),
    "cut after a thumbnail": (THUMBNAILED[:-50], "cut short"),
    "cut lossless": (LOSSLESS[:-50], "cut short"),
    "zero-filled tail": (JPEG[:-50] + bytes(50), "cut short"),
    "unknown marker": (before(JPEG, SOF0, b"\xff\x42"), "unknown marker"),
    "second start marker": (before(JPEG, SOF0, b"\xff\xd8"), "unknown marker"),
    "reserved marker in the scan": (JPEG[:-50] + b"\xff\x42" + JPEG[-50:], "stray marker"),
    "segment in the scan": (JPEG[:-50] + segment(COM, b"") + JPEG[-50:], "stray marker"),
    "second baseline scan": (JPEG[:-2] + SCAN + EOI, "stray marker"),
    "segment length of zero": (edit(JPEG, DQT, -2, 0, 0), "segment length"),
    "no frame": (without(JPEG, SOF0), "no frame"),
    "two frames": (before(JPEG, SOS, FRAME), "two frame"),
    "no scan": (JPEG[: JPEG.index(SCAN)] + EOI, "no picture data"),
    "precision of nine": (edit(JPEG, SOF0, 0, 9), "frame header"),
    "height of zero": (edit(JPEG, SOF0, 1, 0, 0), "height of zero"),
    "width of zero": (edit(JPEG, SOF0, 3, 0, 0), "frame header"),
    "wrong component count": (edit(JPEG, SOF0, 5, 1), "frame header"),
    "sampling factor of five": (edit(JPEG, SOF0, 7, 0x51), "sampling"),
    "too many blocks per mcu": (edit(JPEG, SOF0, 7, 0x44), "sampling"),
    "quantisation slot out of range": (edit(JPEG, DQT, 0, 4), "bad quantisation"),
    "quantisation table missing": (edit(JPEG, SOF0, 8, 2), "missing quantisation"),
    "huffman slot out of range": (edit(JPEG, DHT, 0, 4), "bad Huffman"),
    "huffman counts beyond the segment": (edit(JPEG, DHT, 16, 9), "bad Huffman"),
    "huffman codes that do not fit": (edit(JPEG, DHT, 1, 1, 0), "bad Huffman"),
    "dc symbol out of range": (edit(JPEG, DHT, 17, 16), "bad Huffman"),
    "huffman table missing": (edit(JPEG, SOS, 2, 0x02), "missing Huffman"),
    "progressive without huffman tables": (without(PROGRESSIVE, DHT), "missing Huffman"),
    "conditioning bounds reversed": (before(JPEG, SOS, segment(DAC, b"\0\x01")), "arithmetic"),
    "long restart interval": (before(JPEG, SOS, segment(DRI, bytes(3))), "restart interval"),
    "unknown component": (edit(JPEG, SOS, 1, 9), "scan header"),
    "repeated component": (edit(JPEG, SOS, 3, 1), "scan header"),
    "band past the last coefficient": (edit(PROGRESSIVE, SOS, 4, 64, nth=1), "scan header"),
    "refinement that skips a bit": (edit(PROGRESSIVE, SOS, 5, 0x20, nth=1), "scan header"),
    "component with no scan": (
        JPEG.replace(SCAN, segment(SOS, b"\1\1\0\0\x3f\0")),
        "component has no data",
    ),
    "png cut in the pixels": (draw("PNG")[:-50], "cut short"),
    "png without an end chunk": (draw("PNG")[:-12], "cut short"),
    "png with a changed byte": (overwrite(draw("PNG"), 100, 0, 0), "checksum"),
    "png without a header": (png(PIXELS), "no header"),
    "png with two headers": (png(header(), header(), PIXELS), "bad header"),
    "png width of zero": (png(header(width=0), PIXELS), "bad header"),
    "png depth of three": (png(header(depth=3), PIXELS), "bad header"),
    "png unknown colour type": (png(header(colour_type=5), PIXELS), "bad header"),
    "png unknown interlacing": (png(header(methods=(0, 0, 2)), PIXELS), "bad header"),
    "png without its palette": (png(INDEXED, PIXELS), "no palette"),
    "png with a ragged palette": (png(INDEXED, chunk(b"PLTE", bytes(4)), PIXELS), "bad palette"),
    "png with two palettes": (png(INDEXED, PALETTE, PALETTE, PIXELS), "bad palette"),
    "png without pixels": (png(header()), "no picture data"),
    "png with too few pixels": (png(header(1000, 1000), PIXELS), "too little"),
    "png with interrupted pixels": (
        png(header(), chunk(b"IDAT", ROWS[:4]), TEXT, chunk(b"IDAT", ROWS[4:])),
        "split up",
    ),
    "png bad zlib header": (png(header(), chunk(b"IDAT", b"\0" + ROWS)), "compression header"),
    "png unknown critical chunk": (png(header(), chunk(b"WHAT"), PIXELS), "critical chunk"),
    "png bad chunk name": (png(header(), chunk(b"ab1d"), PIXELS), "chunk name"),
}

FOREIGN = {
    "gif": (draw("GIF"), "not a JPEG or PNG"),
    "bmp": (draw("BMP"), "not a JPEG or PNG"),
    "text": (b"<html>not found</html>", "not a JPEG or PNG"),
    "lossless": (LOSSLESS, "lossless"),
    "12-bit": (edit(JPEG, SOF0, 0, 12), "12-bit"),
    "hierarchical": (before(JPEG, SOF0, segment(DHP, FRAME[4:])), "hierarchical"),
    "height in dnl": (
        edit(JPEG, SOF0, 1, 0, 0)[:-2] + segment(DNL, struct.pack(">H", HEIGHT)) + EOI,
        "height follows",
    ),
    "fractional sampling": (edit(JPEG, SOF0, 7, 0x31, 0, 2, 0x21), "fractional"),
}


@pytest.fixture(scope="module")
def tensorflow_shape():
    """A function from bytes to the shape that TensorFlow decodes, or None if it raises."""
    tf = pytest.importorskip("tensorflow")

    def decode(data):
        try:
            tf.io.decode_jpeg(data, channels=3)
            return tuple(tf.io.decode_image(data).shape)
        except tf.errors.InvalidArgumentError:
            return None

    return decode


def shape(image):
    return (image.height, image.width, image.channels) if image.sound else None


@pytest.mark.parametrize("name", SOUND)
def test_sound_file_has_tensorflows_shape(name, tensorflow_shape):
    image = probe(SOUND[name])
    assert (image.sound, image.damaged, image.reason) == (True, False, None)
    assert shape(image) == tensorflow_shape(SOUND[name])
    assert image.format == ("png" if SOUND[name].startswith(b"\x89PNG") else "jpeg")
    assert image.cmyk == (name == "cmyk")


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_named(name):
    data, reason = DAMAGED[name]
    image = probe(data)
    assert (image.sound, image.damaged) == (False, True)
    assert reason in image.reason


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_file_is_neither_sound_nor_damaged(name):
    data, reason = FOREIGN[name]
    image = probe(data)
    assert (image.sound, image.damaged) == (False, False)
    assert image.format == ("jpeg" if data.startswith(b"\xff\xd8") else None)
    assert reason in image.reason


@pytest.mark.parametrize(
    ("image_format", "height", "width"),
    [("jpeg", 1, 65501), ("jpeg", 16384, 10923), ("png", 1, 1_000_001), ("png", 16384, 32768)],
)
def test_oversized_picture_is_foreign_and_keeps_its_size(image_format, height, width):
    if image_format == "jpeg":
        image = probe(edit(JPEG, SOF0, 1, *struct.pack(">HH", height, width)))
    else:
        image = probe(png(header(width, height), PIXELS))
    assert (image.sound, image.damaged) == (False, False)
    assert (image.height, image.width) == (height, width)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG"])
@pytest.mark.parametrize("byte_order", "<>")
def test_orientation_is_read_and_the_size_stays_as_stored(image_format, byte_order):
    for orientation in range(1, 9):
        image = probe(draw(image_format, exif=exif(orientation, byte_order)))
        assert (image.orientation, shape(image)) == (orientation, (HEIGHT, WIDTH, 3))


@pytest.mark.parametrize(
    "block",
    [b"", exif(0), exif(9), exif(6)[:20], overwrite(exif(6), 10, 0xFF, 0xFF, 0xFF, 0xFF)],
    ids=["absent", "zero", "nine", "cut", "directory out of bounds"],
)
def test_unreadable_orientation_is_upright(block):
    image = probe(draw("JPEG", exif=block))
    assert (image.sound, image.orientation) == (True, 1)


def flipped(data, offsets, count):
    bits = [(offset, 1 << bit) for offset in offsets for bit in range(8)]
    for offset, mask in random.Random(0).sample(bits, min(count, len(bits))):
        yield overwrite(data, offset, data[offset] ^ mask)


@pytest.mark.parametrize("name", ["baseline", "progressive", "grey", "restart markers"])
def test_agrees_with_tensorflow_on_flipped_jpeg_headers(name, tensorflow_shape):
    offsets = [
        offset
        for marker in (SOF0, SOF2, DHT, DQT, DRI, SOS)
        for start, end in segment_spans(SOUND[name], marker)
        for offset in range(start, min(end, start + 24))
    ]
    verdicts = set()
    for data in flipped(SOUND[name], offsets, 400):
        image = probe(data)
        # TensorFlow makes up what a scan lacks, even a whole component's DC coefficients.
        lacks_data = "too little" in str(image.reason) or "has no data" in str(image.reason)
        assert lacks_data or shape(image) == tensorflow_shape(data), data.hex()
        verdicts.add(image.sound)
    assert verdicts == {True, False}


def test_agrees_with_tensorflow_on_flipped_png(tensorflow_shape):
    original = png(INDEXED, PALETTE, chunk(b"tRNS", b"\0"), TEXT, PIXELS)
    shapes = set()
    for data in flipped(original, range(len(original)), 200):
        shapes.add(shape(probe(data)))
        assert shape(probe(data)) == tensorflow_shape(data), data.hex()
    assert shapes == {None, (4, 4, 3), (4, 4, 4)}

"""The check of a JPEG's scans: damage is a skip, and a sound picture never is."""

import random
import shutil
import struct
import subprocess

import pytest
from image_support import reasons, write_leniently
from jpeg_support import busy, frame_at
from pictures import draw, encoded, save_files
from record_support import run_python
from scan_support import END, complaint_of, judged, share_found, with_margin

import fasttfr
from fasttfr._native import pixel_kernels, probe, scan_is_whole

pytestmark = pytest.mark.filterwarnings("ignore:skipped")

WAYS = [{}, {"resize": 32}, {"resize": 32, "encoding": "raw"}]


@pytest.fixture
def skipped(tmp_path):
    """The names that write_images skips, with their reasons. The loader must read the others."""

    def write(files, **options):
        save_files(tmp_path / "in", files)
        report = write_leniently(tmp_path / "in", tmp_path / "out", labels=None, **options)
        if report.records:
            assert len(list(fasttfr.ImageLoader(tmp_path / "out", size=8))) == report.records
        return reasons(report)

    return write


@pytest.mark.slow
def test_every_kernel_set_gives_libjpegs_verdicts(tmp_path):
    cases = list(judged())
    save_files(tmp_path, {f"{number:05}.jpg": data for number, (data, _) in enumerate(cases)})
    expected = [str(sound) for _, sound in cases]
    assert expected.count("True") > 250 and expected.count("False") > 700
    code = f"""
        from pathlib import Path
        from fasttfr._native import probe, scan_is_whole
        for path in sorted(Path({str(tmp_path)!r}).glob("*.jpg")):
            print(scan_is_whole(probe(path.read_bytes())) is True)
    """
    for name in pixel_kernels():
        assert run_python(code, tmp_path, FASTTFR_PIXELS=name).stdout.split() == expected
    damaged = {f"{number:05}.jpg" for number, (_, sound) in enumerate(cases) if not sound}
    assert reasons(write_leniently(tmp_path, tmp_path / "out")).keys() == damaged


def assert_nearly_all_damage_is_found(pictures):
    """Flipped bits and a few lost bytes mostly leave a valid scan of another picture."""
    found = share_found(pictures, 2)
    del found["a flipped bit"], found["a few bytes lost"]
    assert min(found.values()) > 0.85 and sum(found.values()) > 0.96 * len(found)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"optimize": True}], ids=str)
def test_lost_sectors_in_drawn_pictures(options):
    pictures = (busy(4 * seed + 1, 240, 320) for seed in range(25))
    assert_nearly_all_damage_is_found(encoded(each, quality=92, **options) for each in pictures)


def test_lost_sectors_in_real_photographs(shared):
    paths = sorted(shared.glob("photos/*/*.jpg"))
    assert_nearly_all_damage_is_found(path.read_bytes() for path in paths)


def by_cjpeg(arguments, folder):
    if not shutil.which("cjpeg"):
        pytest.skip("needs libjpeg's cjpeg")
    scripts = {
        "apart": "0; 1; 2;",
        "bands": "0,1,2: 0-0,0,2; 0: 1-1,0,3; 0: 2-63,0,0; 1: 1-63,0,0; 2: 1-63,0,1; 0: 1-1,3,2;"
        "0: 0-0,2,1; 2: 1-9,1,0; 2: 10-63,1,0;",
        "many": "0,1,2: 0-0,0,0;" + "".join(f"0: {n}-{n},0,0;" for n in range(1, 40)),
    }
    save_files(folder, {name: text.encode() for name, text in scripts.items()})
    command, pixels = ["cjpeg", *arguments.split()], encoded(busy(2, 120, 150), "PPM")
    return subprocess.run(command, input=pixels, cwd=folder, capture_output=True, check=True).stdout


@pytest.mark.posix
@pytest.mark.parametrize("way", WAYS[:2], ids=str)
@pytest.mark.parametrize(
    "arguments",
    [
        "-rgb",
        "-sample 4x1",
        "-sample 4x2",
        "-sample 1x1,2x2,1x1 -optimize",
        "-sample 3x2 -progressive -restart 1",
        "-scans apart",
        "-scans bands",
        "-scans many",
        "-arithmetic -restart 1",
    ],
)
def test_unusual_kinds(arguments, way, skipped, tmp_path):
    data = by_cjpeg(arguments, tmp_path)
    if scan_is_whole(probe(data)) is None:
        pytest.importorskip("simplejpeg")
    at = (data.rindex(b"\xff\xda") + len(data)) // 2
    files = {
        "sound.jpg": data,
        "padded.jpg": data[:-2] + bytes(200) + END,
        "cut.jpg": data[:at] + END,
    }
    assert skipped(files, **way).keys() == {"cut.jpg"}


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_plain_margin_is_no_padding(way, skipped):
    pages = [with_margin(seed, 320, 160) for seed in range(24)]
    files = {
        f"{number}-{mode}.jpg": encoded(page.convert(mode), quality=90, optimize=True)
        for number, page in enumerate(pages)
        for mode in ("CMYK", "RGB", "L")
    }
    assert sum(data.endswith(bytes(40) + END) for data in files.values()) > 2
    with_junk = {
        f"junk-{name}": data[:2] + b"\xff\xfe\0\2junk" + data[2:] for name, data in files.items()
    }
    padded = {f"padded-{name}": data[:-2] + b"\0" + END for name, data in files.items()}
    assert skipped(files | with_junk | padded, **way) == {}


@pytest.mark.parametrize("way", WAYS, ids=str)
@pytest.mark.parametrize("progressive", [False, True])
def test_padding_hides_no_later_damage(progressive, way, skipped):
    """libjpeg tells only of the first oddity in a file."""
    data = encoded(busy(1, 96, 96), progressive=progressive, restart_marker_blocks=9, quality=95)
    if b"\xff\xdd" not in data:
        pytest.skip("this Pillow cannot write restart markers")
    stray = data.replace(b"\xff\xd0", b"stray\xff\xd0")
    files = {
        "stray.jpg": stray,
        "zeros.jpg": data[:-2] + b"ab" + bytes(3000) + END,
        "stray and cut.jpg": stray[:-60] + END,
        "much more.jpg": data[:-2] + b"more" * 9 + END,
    }
    assert skipped(files, **way).keys() == {"stray and cut.jpg", "much more.jpg"}


def one_grey_block(*codes):
    """Under the standard tables, after a DC of zero."""
    data, bits = encoded(draw(0, 8, 8).convert("L")), "00" + "".join(codes)
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")
    return data[: data.index(b"\xff\xda") + 10] + scan + END


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_value_past_the_block_is_damage_though_libjpeg_is_silent(way, skipped):
    one, sixteen_zeros, fifteen_zeros_and_one = "001", "11111111001", "11111111111101011"
    files = {
        f"{name}-{before}.jpg": one_grey_block(one * before, last)
        for name, last in {"zeros": sixteen_zeros, "value": fifteen_zeros_and_one}.items()
        for before in (47, 48, 57, 62)
    }
    assert not any(map(complaint_of, files.values()))
    assert skipped(files, **way).keys() == {"value-48.jpg", "value-57.jpg", "value-62.jpg"}


def with_size(data, height, width):
    at = frame_at(data) + 5
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]


@pytest.mark.parametrize("check", ["structure", "decode"])
def test_a_scan_too_short_for_its_size(check, skipped):
    kinds = {"plain": {}, "progressive": {"progressive": True}}
    files = {
        f"{mode}-{kind}.jpg": with_size(encoded(draw().convert(mode), **options), 9000, 9000)
        for mode in ("L", "RGB", "CMYK")
        for kind, options in kinds.items()
    }
    # As short as they can be: two bits a block, and one for each DC.
    plain = with_margin(0, 1, 1).resize((1200, 1200)).point(lambda level: 128)
    sound = {f"{kind}.jpg": encoded(plain, optimize=True, **each) for kind, each in kinds.items()}
    found = skipped(files | sound, check=check)
    assert found.keys() == files.keys()
    assert all("too little picture data for its size" in reason for reason in found.values())


METADATA = {
    "short JFIF": b"\xff\xe0\0\7JFIF\0",
    "short Adobe": b"\xff\xee\0\7Adobe",
    "short profile": b"\xff\xe2\0\x0eICC_PROFILE\0",
    "cut Photoshop": b"\xff\xed\0\x16Photoshop 3.0\x008BIM\3\xed",
    "temporary marker": b"\xff\1",
    "junk": b"\xff\xfe\0\2\1\2\3",
}


@pytest.mark.parametrize("way", [*WAYS[:2], {"check": "structure"}], ids=str)
def test_mangled_metadata_spoils_no_picture(way, skipped):
    pictures = {mode: encoded(draw().convert(mode), progressive=True) for mode in ("RGB", "CMYK")}
    files = {
        f"{mode} {kind}.jpg": data[:2] + segment + data[2:]
        for mode, data in pictures.items()
        for kind, segment in METADATA.items()
    }
    assert skipped(files, **way) == {}


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_the_loader_reads_whatever_is_stored(mode, progressive, skipped):
    data, chance = encoded(draw().convert(mode), progressive=progressive), random.Random(2)
    files = {}
    for number in range(400):
        at = chance.randrange(2, len(data) if number % 2 else 200)
        files[f"{number}.jpg"] = data[:at] + chance.randbytes(1) + data[at + 1 :]
    assert 50 < len(skipped(files)) < 350


def test_an_odd_header_hides_no_damage_from_libjpeg(skipped):
    pytest.importorskip("simplejpeg")
    data = encoded(busy(1, 96, 96), progressive=True)
    data = data[:11] + b"\2" + data[12:]  # a version of JFIF that libjpeg warns of
    first = data.index(b"\xff\xda")
    second, third = data.index(b"\xff\xc4", first), data.index(b"\xff\xda", first + 2)
    lacking = data[:second] + data[data.index(b"\xff\xc4", third) :]
    assert scan_is_whole(probe(lacking)) is None
    assert skipped({"sound.jpg": data, "lacks a scan.jpg": lacking}).keys() == {"lacks a scan.jpg"}

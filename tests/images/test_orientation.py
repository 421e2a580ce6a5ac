"""Pictures are stored as a viewer shows them, unless that is turned off."""

import io

import pytest
from PIL import Image

import fasttfr


@pytest.fixture
def photos(tmp_path):
    """Both are stored 32 high and 64 wide, and a viewer turns the second."""
    (tmp_path / "in").mkdir()
    for name, tag in (("level.jpg", 1), ("turned.jpg", 6)):
        exif = Image.Exif()
        exif[0x0112] = tag
        Image.new("RGB", (64, 32), "red").save(tmp_path / "in" / name, exif=exif)
    return tmp_path / "in"


def write(photos, **options):
    report = fasttfr.write_images(photos, photos.parent / "out", shuffle=False, **options)
    return report, [row["image/encoded"] for row in fasttfr.Reader(report.shards, "auto")]


def test_only_a_picture_with_a_turning_tag_is_encoded_anew(photos):
    report, (level, turned) = write(photos)
    assert level == (photos / "level.jpg").read_bytes()
    picture = Image.open(io.BytesIO(turned))
    assert (picture.size, picture.getexif().get(0x0112, 1)) == ((32, 64), 1)
    assert (report.converted, report.rotated, "EXIF" in str(report)) == (1, 0, False)


@pytest.mark.parametrize("options", [{"orientation": "stored"}, {"preset": "imagenet"}])
def test_stored_keeps_the_bytes(photos, options):
    report, (_, turned) = write(photos, **options)
    assert turned == (photos / "turned.jpg").read_bytes()
    assert "rotated by EXIF: 1, stored unturned" in str(report)


@pytest.mark.parametrize(
    "options", [{"encoding": "jpeg"}, {"resize": 256, "fit": "shorter"}, {"orientation": "upright"}]
)
def test_imagenet_turns_what_it_is_asked_to_convert(photos, options):
    _, (_, turned) = write(photos, preset="imagenet", **options)
    assert Image.open(io.BytesIO(turned)).size == (32, 64)


@pytest.mark.parametrize("options", [{}, {"encoding": "raw"}])
@pytest.mark.parametrize(
    "features", [{"image/object/bbox/xmin": [0.5]}, {"image/segmentation/class/encoded": b"mask"}]
)
def test_features_that_would_not_turn_with_their_picture(photos, features, options):
    options = {"features": lambda path: features, **options}
    with pytest.raises(fasttfr.FeatureError, match=r"turned\.jpg.*orientation='stored'"):
        write(photos, **options)
    assert write(photos, orientation="stored", **options)[0].records == 2

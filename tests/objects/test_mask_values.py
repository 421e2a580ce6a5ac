"""The values of masks have one meaning for the whole set."""

from pathlib import Path

import numpy as np
import pytest
from object_support import CLASS_MASK, HEIGHT, WIDTH, mask_of, records, save_pictures
from pictures import encoded, save_files
from PIL import Image

import fasttfr
from fasttfr import DatasetError

BLACK, RED, BLUE = (0, 0, 0), (240, 30, 90), (20, 200, 250)


def stripes(*values):
    """Each is 8 pixels wide, and the last fills the rest."""
    pixels = np.zeros((HEIGHT, WIDTH, *np.shape(values[0])), np.uint8)
    for number, value in enumerate(values):
        pixels[:, number * 8 :] = value
    return Image.fromarray(pixels)


def save_masks(*images, folder="masks"):
    pairs = zip(["a.png", "b.v2.png", "empty.png"], images, strict=False)
    return save_files(folder, {name: encoded(image, "PNG") for name, image in pairs})


def classes_in(report):
    rows = (row for _, row in sorted(records(report).items()))
    return [mask_of(row[CLASS_MASK][0])[0, :24:8].tolist() for row in rows]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\na:240,30,90::\nbackground:0,0,0::\nb:20,200,250::",
        ),
        ("label_colors.txt", "0 0 0\tVoid\n240 30 90\tOld pipe\n20 200 250 Valve\n"),
        ("class_dict.csv", "name,r,g,b\nrest,0,0,0\npipe,240,30,90\nvalve,20,200,250\n"),
        ("class_dict.csv", "B;G;R;name\n0;0;0;rest\n90;30;240;pipe\n250;200;20;valve\n"),
    ],
    ids=range(4),
)
@pytest.mark.parametrize("with_palettes", [False, True])
def test_a_legend_beside_colour_masks(write, name, text, with_palettes):
    images = [stripes(BLACK, RED, BLUE), stripes(BLUE, BLACK, (224, 224, 192))]
    save_masks(*(each.quantize() if with_palettes else each for each in images), folder="set/masks")
    Path("set", name).write_text(text.replace("\n", "\r\n"), "utf-8-sig")
    wanted = [[0, 1, 2], [2, 0, 255]]
    assert classes_in(write(masks="set/masks")) == wanted
    Path("set", name).rename("legend")
    assert classes_in(write(masks="set/masks", mask_values="legend")) == wanted


@pytest.mark.parametrize("line", ["pipe:240;30;90::", "pipe:240,30,900::", "pipe"])
def test_a_legend_that_cannot_be_read(refuse, line):
    Path("labelmap.txt").write_text(f"background:0,0,0::\n{line}\n")
    refuse(None, "labelmap.txt, line 2: expected a class", masks=save_masks(stripes(BLACK, RED)))


def test_0_and_255_in_a_palette(write):
    assert classes_in(write(masks=save_masks(stripes(0, 255).convert("P")))) == [[0, 1, 1]]


def test_a_legend_of_levels(write):
    save_masks(stripes(0, 1, 2))
    Path("masks/_classes.csv").write_text("Pixel Value, Class\n0, background\n1, wall\n")
    with pytest.raises(DatasetError, match=r"a\.png.*holds 2, which has no class; add it"):
        write(masks="masks")
    Path("masks/_classes.csv").write_text("Pixel Value, Class\n0, background\n1, wall\n2, 7\n")
    assert classes_in(write(masks="masks")) == [[0, 1, 2]]


def test_a_legend_of_colours_leaves_indexes_alone(write):
    Path("labelmap.txt").write_text("background:0,0,0::\npipe:240,30,90::\n")
    assert classes_in(write(masks=save_masks(stripes(0, 1, 0)))) == [[0, 1, 0]]


def test_colours_without_a_legend(write, refuse):
    masks = save_masks(stripes(BLACK, RED, BLUE))
    refuse(None, "not one of Pascal VOC's; pass mask_values", masks=masks)
    for values in ({0: 0, RED: 5, BLUE: 255}, "0=0,#f01e5a=5,#14C8FA=255"):
        assert classes_in(write(masks=masks, mask_values=values)) == [[0, 5, 255]]
    array = np.asarray(stripes(BLACK, RED, BLUE))
    assert classes_in(write(masks={"a": array}, mask_values=values)) == [[0, 5, 255]]


def test_palettes_that_disagree(write, refuse):
    masks = save_masks(stripes(BLACK, RED, BLUE).quantize(), stripes(BLACK, BLUE).quantize())
    refuse(None, "palette.*other masks disagree; pass mask_values", masks=masks)
    values = {BLACK: 0, RED: 1, BLUE: 2}
    assert classes_in(write(masks=masks, mask_values=values)) == [[0, 1, 2], [0, 2, 2]]
    own = [
        np.asarray(Image.open(path))[0, :24:8].tolist() for path in sorted(Path(masks).iterdir())
    ]
    assert classes_in(write(masks=masks, mask_values={0: 0, 1: 1, 2: 2})) == own


@pytest.mark.parametrize(
    "images",
    [
        [stripes(0, 255), stripes(0, 1, 0)],
        [stripes(0, 90, 255)],
        [stripes(0, 255, 128)],
        [stripes(0, 128, 0).convert("RGB"), stripes(0, 128, 255).convert("RGB")],
        [stripes(0, 128).convert("RGB")],
    ],
    ids=["two conventions", "smoothed", "spread", "grey as RGB", "grey or VOC"],
)
def test_levels_with_two_readings(write, refuse, images):
    refuse(None, r"could be a .*mask_values=\{0: 0, ", masks=save_masks(*images))
    values = {level: int(level > 0) for level in range(256)}
    wanted = [np.sign(np.asarray(each.convert("L"))[0, :24:8]).tolist() for each in images]
    assert classes_in(write(masks="masks", mask_values=values)) == wanted


def test_a_mask_of_only_void_among_indexes(write):
    masks = save_masks(stripes(0, 255, 0), stripes(1, 2, 3), stripes(0, 255, 0).convert("1"))
    assert classes_in(write(masks=masks)) == [[0, 255, 0], [1, 2, 3], [0, 1, 0]]


@pytest.mark.parametrize("odd", [0, 37, 150])
def test_masks_beyond_the_sample(odd):
    names = [f"{n:03}" for n in range(151)]
    save_pictures("many", [f"{name}.jpg" for name in names])
    masks = dict.fromkeys(names, encoded(stripes(0), "PNG")) | {
        names[odd]: encoded(stripes(0, 255), "PNG")
    }
    assert classes_in(fasttfr.write_images("many", "rare", masks=masks))[odd] == [0, 1, 1]
    masks = dict.fromkeys(names, masks[names[odd]]) | {names[odd]: encoded(stripes(0, 7), "PNG")}
    with pytest.raises(DatasetError, match="mask_values"):
        fasttfr.write_images("many", "mixed", masks=masks)
    assert not list(Path("mixed").glob("*.tfrecord"))


def add(mask, **options):
    """Writes b.v2.jpg into the first folder, and gives the classes of its mask."""
    options = options if options.get("append") else {"split": "val", **options}
    report = fasttfr.write_images("images", "out0", masks={"b.v2": mask}, **options)
    row = records(report, options.get("split", "train"))["b.v2.jpg"]
    return mask_of(row[CLASS_MASK][0])[0, :24:8].tolist()


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize(
    ("first", "values", "second", "wanted"),
    [
        (stripes(0, 255, 1, 2), None, stripes(0, 255, 0), [0, 255, 0]),
        (stripes(0, 255, 1, 2), None, stripes(0, 1, 255), [0, 1, 255]),
        (stripes(0, 255), None, stripes(0), [0, 0, 0]),
        (stripes(0, 90, 255), {0: 0, 90: 1, 255: 2}, stripes(0, 255), [0, 2, 2]),
        (stripes(BLACK, RED), {BLACK: 0, RED: 4}, stripes(RED, BLACK), [4, 0, 0]),
    ],
    ids=["void", "mostly void", "empty", "levels", "colours"],
)
def test_a_later_call_keeps_the_reading_of_the_set(write, first, values, second, wanted, append):
    write(masks={"a": first}, mask_values=values)
    assert add(second, append=append) == wanted
    assert add(second, append=append) == wanted and fasttfr.verify("out0").ok


@pytest.mark.parametrize("append", [False, True])
def test_255_after_indexes_without_void(write, append):
    write(masks={"a": stripes(0, 1)})
    with pytest.raises(DatasetError, match=r"class or void.*mask_values=\{0: 0, 255: 255\}"):
        add(stripes(0, 255), append=append)
    assert fasttfr.count("out0") == 1
    assert add(stripes(0, 255), append=append, mask_values={0: 0, 255: 255}) == [0, 255, 255]


def test_the_masks_of_a_remote_folder_count_too(write, tmp_path):
    pytest.importorskip("fsspec")
    out = f"memory://{tmp_path.name}/out"
    fasttfr.write_images("images", out, masks={"a": stripes(0, 255, 1, 2)}, compression="gzip")
    fasttfr.write_images("images", out, masks={"a": stripes(0, 255)}, split="val")
    [row] = fasttfr.Reader(out, split="val")
    assert np.unique(mask_of(row[CLASS_MASK][0])).tolist() == [0, 255]


def test_a_rewrite_in_place_keeps_the_reading(write):
    write(masks={"a": stripes(0, 255)})
    fasttfr.rewrite("out0", "out0", shuffle=True, overwrite=True)
    assert add(stripes(255, 0), append=True) == [1, 0, 0]


@pytest.mark.parametrize("append", [False, True])
def test_a_legend_must_name_the_classes_as_the_stored_one_does(write, append):
    Path("first.txt").write_text("background:0,0,0::\npipe:240,30,90::\nvalve:20,200,250::")
    Path("second.txt").write_text("background:0,0,0::\nvalve:240,30,90::\npipe:20,200,250::")
    mask = stripes(BLACK, RED, BLUE)
    write(masks={"a": mask}, mask_values="first.txt")
    with pytest.raises(DatasetError, match=r"second.txt: its class 1 is 'valve'.*1 is 'pipe'"):
        add(mask, mask_values="second.txt", append=append)
    if append:
        assert add(mask, mask_values="first.txt", append=True) == [0, 1, 2]
    else:
        assert add(mask, mask_values={BLACK: 0, RED: 2, BLUE: 1}) == [0, 2, 1]


def test_padding_is_no_sign_of_void(write):
    write(masks={"a": stripes(0, 1)}, resize=64, fit="pad")
    with pytest.raises(DatasetError, match=r"class or void.*mask_values=\{0: 0, 255: 1\}"):
        add(stripes(0, 255))
    assert add(stripes(0, 255), mask_values={0: 0, 255: 1}) == [0, 1, 1]


def test_indexes_after_masks_of_0_and_255(write):
    write(masks={"a": stripes(0, 255)})
    with pytest.raises(DatasetError, match="others hold only 0 and 255; pass mask_values"):
        add(stripes(255, 1, 2))


def test_empty_masks_and_replaced_ones_decide_nothing(write):
    write(masks={"a": stripes(0)})
    assert add(stripes(0, 255)) == [0, 1, 1]
    write(masks={"a": stripes(0, 255)})
    report = fasttfr.write_images("images", "out1", masks={"a": stripes(255, 1, 2)}, overwrite=True)
    assert classes_in(report) == [[255, 1, 2]]


def test_another_legend_is_another_job(write):
    write(masks=save_masks(stripes(0, 255)))
    assert fasttfr.write_images("images", "out0", masks="masks", mask_values={255: 1, 0: 0}).resumed
    with pytest.raises(FileExistsError, match="mask_values"):
        fasttfr.write_images("images", "out0", masks="masks", mask_values={0: 0, 255: 2})


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"masks": None, "mask_values": {0: 0}}, ValueError, "pass those as masks"),
        ({"mask_values": [0, 1]}, TypeError, "mask_values must be"),
        ({"mask_values": {"red": 1}}, TypeError, "a key of mask_values"),
        ({"mask_values": {0: 256}}, ValueError, r"mask_values\[0\]"),
        ({"mask_values": "images/a.jpg"}, DatasetError, "a.jpg, line 1"),
        ({"mask_values": "nowhere.txt"}, FileNotFoundError, "nowhere.txt"),
    ],
)
def test_arguments(refuse, options, error, words):
    refuse(None, words, error, **{"masks": save_masks(stripes(0, 1))} | options)


@pytest.mark.parametrize("kind", ["float32", "bool", "int64", "uint16", "P", "1", "I"])
def test_a_mask_in_a_row_is_read_as_one_from_a_function(tmp_path, kind):
    indexes = np.asarray(stripes(0, 1, 0))
    if kind in ("P", "I"):
        mask = Image.fromarray(indexes).convert(kind)
    else:
        mask = Image.fromarray(indexes > 0) if kind == "1" else indexes.astype(kind)
    picture = encoded(stripes(RED), "PNG")
    by_function = fasttfr.write_images([picture], tmp_path / "a", masks=lambda path: mask)
    in_row = fasttfr.write_images([{"image": picture, "m": mask}], tmp_path / "b", masks="m")
    assert classes_in(in_row) == classes_in(by_function) == [[0, 1, 0]]


def test_a_mask_of_fractions_in_a_row_is_refused_as_a_mask(tmp_path):
    row = {"image": encoded(stripes(RED), "PNG"), "m": np.full((HEIGHT, WIDTH), 0.5)}
    with pytest.raises(DatasetError, match=r"mask of the source, row 0: it holds 0\.5"):
        fasttfr.write_images([row], tmp_path / "out", masks="m")

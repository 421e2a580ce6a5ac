"""An archive is a folder: it gives the shards of what it unpacks to."""

import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

import pytest
from archive_support import KINDS, link, save_archive, shipped, tar_of, zip_of
from image_support import ENCODED, LABEL, TEXT, column, names, reasons, write_leniently
from pictures import jpeg, save_files, shard_bytes

import fasttfr
from fasttfr._storage import volumes


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(source, **options):
    shutil.rmtree("out", ignore_errors=True)
    report = write_leniently(source, "out", **options)
    return shard_bytes("out"), report.classes, sorted(reasons(report).items())


def write(files, name="set.tar", **options):
    save_files(".", {name: files})
    return write_leniently(name, "out", overwrite=True, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options", [{"shard_size": 5000}, {"resize": 8, "encoding": "raw", "shuffle": False}], ids=str
)
def test_the_shards_equal_those_of_the_unpacked_folder(tmp_path, kind, options):
    expected = written(save_files("unpacked", shipped()), **options)
    assert len(expected[1]) == 6 and len(expected[2]) == 1
    assert written(save_archive(tmp_path, kind, shipped()), **options) == expected
    assert not [name for name in os.listdir("out/_fasttfr") if name.startswith(".")]


@pytest.mark.parametrize("format", ["gnu", "pax", "ustar", "oldgnu"])
def test_a_tar_by_the_tar_command_with_its_links(format):
    if "GNU" not in subprocess.getoutput("tar --version"):
        pytest.skip("needs GNU tar")
    folder = save_files("unpacked", shipped())
    os.link(folder / "cat/0.jpg", folder / "dog/hard.jpg")
    os.link(folder / "cat/0.jpg", folder / "cat/also.jpg")
    (folder / "dog/soft.jpg").symlink_to("../kitten/2.jpg")
    (folder / "cat").rename(folder / ".cats")
    (folder / "kitten").symlink_to(".cats")
    (folder / "dog/loop").symlink_to("..")
    subprocess.run(["tar", f"--format={format}", "-cf", "set.tar", "-C", folder, "."], check=True)
    assert written("set.tar") == written(folder)
    assert "kitten" in written("set.tar")[1]


@pytest.mark.parametrize("kind", ["GNU tar", "deflated zip", "gzip tar", "tar of tars"])
@pytest.mark.parametrize(
    "inner", ["cat", "cat/*.jpg", "c*/[02].jpg", "**/*.PNG", "dog/0.jpg", "*/*"]
)
def test_a_path_or_pattern_goes_on_through_an_archive(tmp_path, kind, inner):
    archive = save_archive(tmp_path, kind, shipped())
    expected = written(save_files("unpacked", shipped()) / inner, labels="folder")
    assert written(f"{archive}/{inner}", labels="folder") == expected


@pytest.mark.parametrize("inner", ["cat.tar", "cat.tar/*.jpg", "do*.tar", "d*.tar/0.jpg"])
def test_an_inner_archive_can_be_named_with_its_ending(tmp_path, inner):
    archive = save_archive(tmp_path, "tar of tars", shipped())
    plain = inner.replace("do*.tar", "do*/*").replace(".tar", "")
    assert written(f"{archive}/{inner}") == written(save_files("unpacked", shipped()) / plain)


def test_a_list_of_members_keeps_its_order(tmp_path):
    save_archive(tmp_path, "deflated zip", shipped())
    report = fasttfr.write_images(["set.zip/dog/0.jpg", "set.zip/cat/2.jpg"], "o", shuffle=False)
    assert names(report) == ["dog/0.jpg", "cat/2.jpg"]


@pytest.mark.parametrize("kind", ["pax tar", "deflated zip", "gzip tar"])
def test_a_table_in_the_same_archive(tmp_path, kind):
    table = b"id,breed\r\ntrain/a,pug\r\ntrain/b,collie\r\n"
    files = {"train/a.jpg": jpeg(1), "train/b.jpg": jpeg(2), "test/a.jpg": jpeg(3), "l.csv": table}
    archive = save_archive(tmp_path, kind, files)
    source, table = f"{archive}/train/*.jpg", f"{archive}/l.csv"
    report = fasttfr.write_images(source, "out", table=table, labels="breed")
    assert column(report, TEXT) == {"a.jpg": b"pug", "b.jpg": b"collie"}
    with pytest.raises(FileNotFoundError, match=r"labels\.csv.*holds 'test/', 'train/', 'l\.csv'"):
        fasttfr.write_images(source, "out", table=f"{archive}/labels.csv", labels="breed")


@pytest.mark.parametrize(
    "source", ["sets/*", "sets", ["sets/cat.tar", "sets/dog.zip"], "sets/*.[tz][ai][rp]"]
)
def test_each_of_several_archives_is_a_folder_named_by_its_stem(tmp_path, source):
    cats, dogs = {"1.jpg": jpeg(1), "2.jpg": b""}, {"1.jpg": jpeg(3)}
    save_files("sets", {"cat.tar": tar_of(cats), "dog.zip": zip_of(dogs)})
    save_files("unpacked/cat", cats), save_files("unpacked/dog", dogs)
    assert written(source) == written("unpacked")
    assert write_leniently(source, "again").skipped[0].path == str(Path("sets/cat.tar/2.jpg"))


def test_a_pattern_goes_on_through_several_archives():
    files = {"a.jpg": jpeg(1), "a.mask.png": jpeg(2)}
    save_files("sets", {f"{name}.tar": tar_of(files) for name in ("cat", "dog")})
    report = fasttfr.write_images("sets/*.tar/*.jpg", "out")
    assert column(report, LABEL) == {"cat/a.jpg": 0, "dog/a.jpg": 1}


def test_more_archives_than_may_be_held_open(monkeypatch):
    files = {f"{n}/{m}.jpg": jpeg(n + m) for n in range(9) for m in range(3)}
    for n in range(9):
        own = {name[2:]: data for name, data in files.items() if name[0] == str(n)}
        save_files(
            "sets",
            {f"{n}.zip": zip_of(own, zipfile.ZIP_STORED)} if n % 2 else {f"{n}.tar": tar_of(own)},
        )
    monkeypatch.setattr(volumes, "_SHARE_OF_DESCRIPTORS", 1 << 40)
    assert written("sets") == written(save_files("unpacked", files))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "stems",
    [
        "00000 00001",
        "shard-0001 shard-0002",
        "coco-000000 coco-000001",
        "part1 part2",
        "train-0001",
    ],
)
@pytest.mark.parametrize(("inner", "classes"), [("1.jpg", None), ("cat/1.jpg", ["cat"])])
def test_stems_that_only_number_the_parts_are_no_classes(stems, inner, classes):
    parts = {f"{stem}.tar": tar_of({inner: jpeg()}) for stem in stems.split()}
    save_files("parts", parts), save_files(".", {"all.tar": tar_of(parts)})
    assert fasttfr.write_images("parts/*.tar", "out").classes == classes
    assert fasttfr.write_images("all.tar", "nested").classes == classes


@pytest.mark.parametrize("stems", ["n01440764 n01443537", "0 1", "class_001 class_002"])
def test_other_stems_are_classes(stems):
    save_files("parts", {f"{stem}.tar": tar_of({"1.jpg": jpeg()}) for stem in stems.split()})
    assert fasttfr.write_images("parts", "out").classes == stems.split()


def test_the_parts_of_two_splits_are_not_mixed_unasked():
    save_files("parts", {f"{s}-000000.tar": tar_of({"1.jpg": jpeg()}) for s in ("train", "val")})
    with pytest.raises(fasttfr.DatasetError, match="named like the splits 'train', 'val'"):
        fasttfr.write_images("parts", "out")
    assert fasttfr.write_images("parts", "out", split="all").records == 2


def test_a_stray_archive_among_pictures_stays_shut():
    pictures = {f"{n}.jpg": jpeg(n) for n in range(4)}
    folder = save_files("in", pictures | {"old.zip": zip_of({"9.jpg": jpeg()})})
    assert names(fasttfr.write_images(folder, "out", shuffle=False)) == list(pictures)
    assert list(reasons(write_leniently("in/*", "all"))) == ["old.zip"]
    save_files(".", {"folder.tar/1.jpg": jpeg()})
    assert names(fasttfr.write_images("*.tar/*.jpg", "named")) == ["folder.tar/1.jpg"]


@pytest.mark.parametrize("previews", [1, 3])
def test_archives_beside_a_few_pictures_have_two_readings(previews):
    save_files("in", {"data/set.tar": tar_of({f"{n}.jpg": jpeg(n) for n in range(9)})})
    save_files("in", {f"preview{n}.JPG": jpeg(n) for n in range(previews)})
    with pytest.raises(fasttfr.DatasetError, match="1 file that may hold images") as refusal:
        fasttfr.write_images("in", "out")
    assert not os.path.exists("out")
    packed, loose = re.findall(r"pass '(.*?)'", str(refusal.value))
    assert fasttfr.write_images(packed, "packed", labels=None).records == 9
    assert fasttfr.write_images(loose, "loose").records == previews


def test_an_archive_beside_what_it_unpacks_to_stays_shut_but_a_packed_class_is_refused():
    pictures = {f"{n}.jpg": jpeg(n) for n in range(4)}
    save_files("in/cat", pictures), save_files("in", {"cat.tar": tar_of(pictures)})
    assert fasttfr.write_images("in", "out").records == 4
    os.rename("in/cat.tar", "in/dog.tar")
    with pytest.raises(fasttfr.DatasetError, match=r"such as 'dog\.tar'"):
        fasttfr.write_images("in", "other")


def test_a_gap_among_archives_that_declare_their_number():
    parts = save_files("in", {f"x-{n}-of-3.tar": tar_of({"1.jpg": jpeg(n)}) for n in (1, 3)})
    with pytest.raises(fasttfr.DatasetError, match=r"lacks 'x-2-of-3\.tar'"):
        fasttfr.write_images("in", "out", labels=None)
    assert fasttfr.write_images(list(parts.iterdir()), "out", labels=None).records == 2


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_of_a_repeated_name_the_last_counts(pack):
    entries = [("a.jpg", jpeg(1)), ("b.jpg", jpeg(2)), ("./a.jpg", jpeg(3)), ("/b.jpg", jpeg(4))]
    assert column(write(pack(entries)), ENCODED) == {"a.jpg": jpeg(3), "b.jpg": jpeg(4)}


def test_a_hard_link_keeps_the_bytes_that_its_target_had():
    entries = [("a.jpg", jpeg(1)), ("b.jpg", link("./a.jpg", hard=True)), ("a.jpg", jpeg(2))]
    entries += [("c.jpg", link("b.jpg", hard=True))]
    expected = {"a.jpg": jpeg(2), "b.jpg": jpeg(1), "c.jpg": jpeg(1)}
    assert column(write(tar_of(entries)), ENCODED) == expected


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_no_link_and_no_name_leads_out(tmp_path, pack):
    save_files(".", {"secret.jpg": jpeg(9), "deep/keep": b""})
    links = {
        "up.jpg": "../secret.jpg",
        "root.jpg": str(tmp_path / "secret.jpg"),
        "me.jpg": "me.jpg",
    }
    files = {name: link(target) for name, target in links.items()}
    files |= {"../../evil.jpg": jpeg(1), "in.jpg": link("evil.jpg")}
    report = write(pack(files), "deep/set.tar")
    assert column(report, ENCODED) == {"evil.jpg": jpeg(1), "in.jpg": jpeg(1)}
    assert reasons(report).keys() == links.keys()
    assert all("not in the archive" in reason for reason in reasons(report).values())
    assert not list(tmp_path.parent.rglob("evil.jpg"))


def test_members_that_are_bad_by_themselves_are_skips():
    pipe = tarfile.TarInfo()
    pipe.type = tarfile.FIFOTYPE
    files = {"good.jpg": jpeg(), "pipe.jpg": pipe, "big.jpg": bytes(5000), "empty.jpg": b""}
    files |= {"lost.jpg": link("/etc/hostname", hard=True)}
    found = reasons(write(tar_of(files), max_file_size=4000))
    words = {"pipe.jpg": "pipe", "big.jpg": "5.0 kB", "empty.jpg": "empty", "lost.jpg": "link"}
    assert found.keys() == words.keys() and all(words[name] in found[name] for name in words)


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_a_sparse_member_is_a_skip_and_the_rest_is_read(format):
    if "GNU" not in subprocess.getoutput("tar --version"):
        pytest.skip("needs GNU tar")
    save_files("in", {"z.jpg": jpeg()})
    with open("in/holes.jpg", "wb") as file:
        for number in range(30):
            file.seek(number << 16), file.write(b"data")
    subprocess.run(
        ["tar", "-S", f"--format={format}", "-cf", "s.tar", "-C", "in", "holes.jpg", "z.jpg"],
        check=True,
    )
    report = write_leniently("s.tar", "out")
    assert names(report) == ["z.jpg"] and "sparse" in reasons(report)["holes.jpg"]


def test_functions_get_the_name_as_a_pure_path():
    given = []
    write(tar_of({"cat/1.jpg": jpeg()}), labels=lambda path: given.append(path) or path.parent.name)
    assert given == [PurePosixPath("cat/1.jpg")] and type(given[0]) is PurePosixPath


def unflagged(name, system, extra=b""):
    """A zip whose one name is these bytes, without the flag for UTF-8."""
    entry = zipfile.ZipInfo("?" * len(name))
    entry.create_system, entry.extra = system, extra
    with zipfile.ZipFile("made.zip", "w") as archive:
        archive.writestr(entry, jpeg())
    with open("made.zip", "rb") as file:
        return file.read().replace(b"?" * len(name), name)


def test_a_zips_names_are_read_as_it_declares_them():
    name, legacy = "猫咪.jpg".encode(), "猫咪.jpg".encode("gbk")
    assert names(write(unflagged(name, system=3), "mac.zip")) == ["猫咪.jpg"]
    body = b"\1" + zipfile.crc32(legacy).to_bytes(4, "little") + name
    extra = b"up" + len(body).to_bytes(2, "little") + body
    assert names(write(unflagged(legacy, 0, extra), "winrar.zip")) == ["猫咪.jpg"]
    assert names(write(unflagged(name, system=0), "windows.zip")) == ["猫咪.jpg"]


def test_a_name_in_an_unstated_code_page_is_refused_if_it_is_used():
    with pytest.raises(fasttfr.DatasetError, match=r"dos\.zip.*\.jpg is named in a code page"):
        write(unflagged("猫咪.jpg".encode("gbk"), system=0), "dos.zip")
    assert not os.path.exists("out")
    notes = zip_of({"1.jpg": jpeg(), "????.txt": b""}, system=0)
    assert names(write(notes.replace(b"????", "说明".encode("gbk")), "notes.zip")) == ["1.jpg"]


@pytest.mark.parametrize("kind", ["GNU tar", "gzip tar", "stored zip"])
def test_a_repeated_call_reuses_shards_until_the_bytes_may_differ(tmp_path, kind):
    first, second = jpeg(1).ljust(2000, b"\0"), jpeg(2).ljust(2000, b"\0")
    archive = save_archive(tmp_path, kind, {"1.jpg": first})
    fasttfr.write_images(archive, "out")
    assert fasttfr.write_images(archive, "out").resumed == 1
    save_archive(tmp_path, kind, {"1.jpg": second})
    os.utime(archive, (5, 5))
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fasttfr.write_images(archive, "out")
    assert column(fasttfr.write_images(archive, "out", overwrite=True), ENCODED) == {
        "1.jpg": second
    }

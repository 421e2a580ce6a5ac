"""Archives as different tools write them, from {name: bytes}."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile
import zlib
from functools import partial
from unittest import mock

from pictures import draw, encoded, jpeg

LITTER = {
    "cat/._1.jpg": b"\0\5\x16\7 AppleDouble",
    "__MACOSX/cat/._2.jpg": b"\0\5\x16\7",
    "__MACOSX/dog/real.jpg": jpeg(99),
    ".DS_Store": b"\0\0\0\1Bud1",
    "cat/Thumbs.db": b"\xd0\xcf",
    ".hidden/1.jpg": jpeg(98),
    "README.txt": b"Pictures.",
}


def shipped():
    """Classes with long, Chinese and look-alike names, a PNG, a BMP, a bad file and litter."""
    classes = ["cat", "cat-2", "cat.x", "dog", "金毛寻回犬", "long " * 18 + "name"]
    files = {
        f"{name}/{number}{'照片' * 9 * (number % 2)}.jpg": jpeg(7 * place + number)
        for place, name in enumerate(classes)
        for number in range(4)
    }
    files |= {"dog/a.PNG": encoded(draw(), "PNG"), "dog/b.bmp": encoded(draw(), "BMP")}
    return dict(reversed((files | {"dog/cut.jpg": jpeg()[:300]} | LITTER).items()))


def link(target, hard=False):
    entry = tarfile.TarInfo()
    entry.type, entry.linkname = tarfile.LNKTYPE if hard else tarfile.SYMTYPE, target
    return entry


def _pairs(files):
    return files.items() if isinstance(files, dict) else files


def tar_of(files, format=tarfile.GNU_FORMAT, prefix=""):
    """A value may also be an entry without data. Pairs in place of a dict may repeat a name."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as tar:
        for name, data in _pairs(files):
            is_entry = isinstance(data, tarfile.TarInfo)
            entry = data if is_entry else tarfile.TarInfo()
            entry.name, entry.size = prefix + name, 0 if is_entry else len(data)
            tar.addfile(entry, None if is_entry else io.BytesIO(data))
    return out.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED, wide=False, system=3):
    """With `wide`, every size and offset is in ZIP64's fields, as in a zip beyond 4 GiB."""
    out, limit = io.BytesIO(), 0 if wide else zipfile.ZIP64_LIMIT
    with mock.patch("zipfile.ZIP64_LIMIT", limit), zipfile.ZipFile(out, "w") as archive:
        for name, data in _pairs(files):
            entry = zipfile.ZipInfo(name)
            entry.create_system = system
            if isinstance(data, tarfile.TarInfo):
                entry.external_attr, data = 0o120777 << 16, data.linkname.encode()
            archive.writestr(entry, data, method)
    return out.getvalue()


def _mixed_bytes(chance, size):
    """Noise, rare and common bytes, short patterns and far repeats."""
    data = b""
    while len(data) < size:
        length = chance.randint(1, chance.choice([10, 300, size]))
        kind = chance.randrange(4)
        if kind == 0:
            data += chance.randbytes(length)
        elif kind == 1:
            data += bytes(int(chance.expovariate(0.3)) % 256 for _ in range(length))
        elif kind == 2:
            data += (chance.randbytes(chance.randint(1, 20)) * length)[:length]
        else:
            data += data[-chance.randint(1, 32768) :][:length]
    return data[:size]


def deflate_streams(count, largest):
    """Pairs of bytes and their raw deflate stream, with every kind of block."""
    chance = random.Random(0)
    for number in range(count):
        data = _mixed_bytes(chance, number if number < 20 else chance.randrange(largest))
        level, memory, strategy = chance.randint(0, 9), chance.randint(1, 9), chance.randint(0, 4)
        deflater = zlib.compressobj(level, zlib.DEFLATED, -15, memory, strategy)
        cut, flush = (
            chance.randint(0, len(data)),
            chance.choice([zlib.Z_NO_FLUSH, zlib.Z_SYNC_FLUSH]),
        )
        stream = deflater.compress(data[:cut]) + deflater.flush(flush)
        yield data, stream + deflater.compress(data[cut:]) + deflater.flush()


def nested(files, pack, inner_ending, pack_inner):
    """Each top folder as an archive of its own, as ImageNet has its classes."""
    folders, outer = {}, {}
    for name, data in files.items():
        top, _, rest = name.partition("/")
        (folders.setdefault(top, {}) if rest else outer)[rest or top] = data
    return pack(outer | {top + inner_ending: pack_inner(each) for top, each in folders.items()})


def tgz_of(files):
    return gzip.compress(tar_of(files))


stored_zip_of = partial(zip_of, method=zipfile.ZIP_STORED)
KINDS = {
    "GNU tar": (".tar", tar_of),
    "pax tar": (".tar", partial(tar_of, format=tarfile.PAX_FORMAT)),
    "ustar tar": (".tar", partial(tar_of, format=tarfile.USTAR_FORMAT)),
    "tar from ./": (".TAR", partial(tar_of, prefix="./")),
    "tar of tars": (".tar", lambda files: nested(files, tar_of, ".tar", tar_of)),
    "tar of zips": (".tar", lambda files: nested(files, tar_of, ".zip", stored_zip_of)),
    "zipped tgzs": (".zip", lambda files: nested(files, zip_of, ".tgz", tgz_of)),
    "gzip tar": (".tar.gz", tgz_of),
    "bzip2 tar": (".tar.bz2", lambda files: bz2.compress(tar_of(files))),
    "xz tar": (".txz", lambda files: lzma.compress(tar_of(files))),
    "stored zip": (".zip", stored_zip_of),
    "deflated zip": (".zip", zip_of),
    "ZIP64 zip": (".zip", partial(zip_of, wide=True)),
    "stored ZIP64 zip": (".zip", partial(stored_zip_of, wide=True)),
    "self-unpacking zip": (".zip", lambda files: b"MZ" + bytes(999) + zip_of(files)),
    "Windows zip": (
        ".zip",
        lambda files: zip_of({n.replace("/", "\\"): d for n, d in files.items()}, system=0),
    ),
}


def save_archive(folder, kind, files, stem="set"):
    ending, pack = KINDS[kind]
    path = folder / f"{stem}{ending}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pack(files))
    return path

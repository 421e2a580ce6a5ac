"""Builds PNGs of every kind from their samples, with each row under a filter of its own."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np

GREY, RGB, INDEXED, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
_SAMPLES = {GREY: 1, RGB: 3, INDEXED: 1, GREY_ALPHA: 2, RGBA: 4}
_DEPTHS = {GREY: (1, 2, 4, 8, 16), INDEXED: (1, 2, 4, 8)}
_ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]
# The colour type, the depth, whether it has tRNS, and whether it is interlaced.
PNG_KINDS = [
    (colour_type, depth, transparent, interlaced)
    for colour_type in _SAMPLES
    for depth in _DEPTHS.get(colour_type, (8, 16))
    for transparent in (False, True)[: 1 + (colour_type < GREY_ALPHA)]
    for interlaced in (False, True)
]


def chunk(name, body=b"", *, intact=True):
    checksum = zlib.crc32(name + body) ^ (not intact)
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", checksum)


def on_white(pixels):
    """The last channel is alpha."""
    alpha = pixels[..., -1:] / 255
    return np.rint(pixels[..., :-1] * alpha + 255 * (1 - alpha)).astype(np.uint8)


def _filtered(samples, depth, rng):
    flat = samples.reshape(len(samples), -1)
    bits = flat[..., None] >> np.arange(depth)[::-1] & 1
    rows = np.packbits(bits.reshape(len(flat), -1), axis=1).astype(int)
    step = max(1, samples.shape[2] * depth // 8)
    padded = np.pad(rows, ((1, 0), (step, 0)))
    left, up, corner = near = np.stack(
        [padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]]
    )
    paeth = np.choose(np.abs(left + up - corner - near).argmin(axis=0), near)
    filters = rng.integers(0, 5, (len(rows), 1))
    guesses = np.choose(filters, [0, left, up, (left + up) // 2, paeth])
    return np.hstack([filters, (rows - guesses) % 256]).astype(np.uint8).tobytes()


@dataclass
class Png:
    head: bytes  # up to the picture data
    rows: bytes
    rgba: np.ndarray  # of 8 bits

    def file(self, *streams, before=b"", after=b""):
        data = b"".join(chunk(b"IDAT", each) for each in streams or [zlib.compress(self.rows)])
        return self.head + before + data + after + chunk(b"IEND")


def random_png(seed, colour_type, depth=8, transparent=False, interlaced=False, *, height, width):
    """A palette lacks its last entry, if it can, which is then black."""
    rng, levels = np.random.default_rng(seed), 2**depth
    samples = rng.integers(0, levels, (height, width, _SAMPLES[colour_type]))
    header = struct.pack(">IIBB2xB", width, height, depth, colour_type, interlaced)
    head = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header)
    if colour_type == INDEXED:
        table = np.full((levels, 4), (0, 0, 0, 255), np.uint8)
        table[:-1, :3] = rng.integers(0, 256, (levels - 1, 3))
        head += chunk(b"PLTE", table[:-1, :3].tobytes())
        if transparent:
            table[: levels // 2, 3] = rng.integers(0, 256, levels // 2)
            head += chunk(b"tRNS", table[: levels // 2, 3].tobytes())
        rgba = table[samples[..., 0]]
    else:
        clear = np.zeros((height, width), bool)
        if transparent:
            samples[-1, -1] = samples[0, 0] ^ 1  # nearly the clear colour
            clear = (samples == samples[0, 0]).all(axis=2)
            head += chunk(b"tRNS", samples[0, 0].astype(">u2").tobytes())
        eight = samples >> 8 if depth == 16 else samples * 255 // (levels - 1)
        alpha = eight[..., -1] if colour_type >= GREY_ALPHA else 255 * ~clear
        colour = eight[..., [0, 1, 2] if colour_type in (RGB, RGBA) else [0, 0, 0]]
        rgba = np.dstack([colour, alpha]).astype(np.uint8)
    grids = _ADAM7 if interlaced else [(0, 0, 1, 1)]
    passes = [samples[top::down, left::across] for top, left, down, across in grids]
    return Png(head, b"".join(_filtered(each, depth, rng) for each in passes if each.size), rgba)

"""The public checksum, with every kernel that this CPU can run."""

import numpy as np
import pytest
from record_support import run_python

import fasttfr
from fasttfr._native import crc32c_kernels

COMPARE = """
    import io, random, crc32c, fasttfr
    from record_support import framed, write_rows

    chance = random.Random(0)
    data = memoryview(chance.randbytes(300_000))
    for size in [*range(1100), *(chance.randrange(290_000) for _ in range(200))]:
        start, value = chance.randrange(64), chance.getrandbits(32)
        part = data[start : start + size]
        assert fasttfr.crc32c(part, value) == crc32c.crc32c(part, value), (start, size)
    records = [bytes(data[:size]) for size in (0, 9, 300, 5000, 200_000)]
    assert write_rows(io.BytesIO(), records).getvalue() == framed(*records)
    assert list(fasttfr.Reader(io.BytesIO(framed(*records))).records()) == records
    print(fasttfr.crc32c_backend())
"""


@pytest.mark.parametrize("kernel", crc32c_kernels())
def test_a_forced_kernel_agrees_with_another_library(tmp_path, kernel):
    assert run_python(COMPARE, tmp_path, FASTTFR_CRC32C=kernel).stdout.strip() == kernel


def test_an_unknown_kernel_lists_the_known_ones(tmp_path):
    code = """
        try:
            import fasttfr
        except ImportError as error:
            print(error)
    """
    assert "software" in run_python(code, tmp_path, FASTTFR_CRC32C="abacus").stdout


def test_known_values():
    assert fasttfr.crc32c(b"") == 0
    assert fasttfr.crc32c(b"56789", fasttfr.crc32c(bytearray(b"1234"))) == 0xE3069283
    assert fasttfr.crc32c(np.zeros(8, np.int32)) == 0x8A9136AA


def test_only_contiguous_bytes_are_taken():
    with pytest.raises(TypeError):
        fasttfr.crc32c("text")
    with pytest.raises((BufferError, ValueError), match="contiguous"):
        fasttfr.crc32c(np.zeros(8)[::2])

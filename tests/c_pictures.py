"""Writes what tests/c/test_pixels.c compares with: python tests/c_pictures.py FOLDER

For each JPEG, these are libjpeg-turbo's pixels, and the resized ones as this machine makes them.
Further JPEGs, sound and damaged, come with its verdicts.
"""

import shutil
import sys

from jpeg_support import SAMPLINGS, busy, by_libjpeg, generated, sampled
from pictures import save_files
from scan_support import judged

from fasttfr._pixels.decode import DecodeOptions, decode

RESIZED = DecodeOptions(3, (37, 45))

if __name__ == "__main__":
    jpegs = [data for sampling in SAMPLINGS for data in generated(sampling, 100)]
    jpegs += [sampled(busy(1, 1031, 1093), sampling) for sampling in SAMPLINGS]  # are halved
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    for number, data in enumerate(jpegs):
        whole, resized = by_libjpeg(data).tobytes(), decode(data, RESIZED).pixels.tobytes()
        files = {"jpg": data, "whole": whole, "resized": resized}
        save_files(sys.argv[1], {f"{number}.{kind}": each for kind, each in files.items()})
    cases = list(judged())
    save_files(sys.argv[1], {f"{number}.checked": data for number, (data, _) in enumerate(cases)})
    save_files(sys.argv[1], {"0.verdicts": b"".join(b"s" if ok else b"d" for _, ok in cases)})

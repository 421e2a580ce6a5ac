"""Store cats, dogs and horses as raw pixels, and look at shuffled batches of them.

Usage: python animals.py [FOLDER], where FOLDER holds cat/, dog/ and horse/.
"""

import sys

import numpy as np
from PIL import Image
from sample_pictures import draw_folders

import fasttfr

CLASSES = ["dog", "cat", "horse"]  # in id order


def main() -> None:
    folder = sys.argv[1] if sys.argv[1:] else draw_folders("animals", CLASSES, 8, mixed=True)
    report = fasttfr.write_images(
        folder,
        "animals.tfrecord",
        classes=CLASSES,
        resize=256,
        encoding="raw",
        keys={"image/encoded": "image_raw", "image/class/label": "label"},
        overwrite=True,
    )
    print(report)

    batches = fasttfr.read_images("animals.tfrecord", batch_size=4, shuffle=True)
    for number, (images, labels) in zip(range(3), batches, strict=False):
        Image.fromarray(np.hstack(list(images))).save(f"animals-batch-{number}.png")
        print(f"animals-batch-{number}.png: {images.shape}", *(CLASSES[each] for each in labels))


if __name__ == "__main__":
    main()

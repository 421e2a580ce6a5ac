"""Store flowers as raw pixels, read them as floats, and save them back to class folders.

Usage: python flowers.py [FOLDER], where FOLDER holds a folder for each class.
"""

import sys

from sample_pictures import draw_folders

import fasttfr

SAMPLE_CLASSES = ["daisy", "dandelion", "roses", "sunflowers", "tulips"]


def main() -> None:
    folder = sys.argv[1] if sys.argv[1:] else draw_folders("flowers", SAMPLE_CLASSES, 8)
    report = fasttfr.write_images(
        folder,
        "flowers.tfrecord",
        resize=224,
        encoding="raw",
        keys={"image/encoded": "data", "image/class/label": "label"},
        overwrite=True,
    )
    print(report)

    for images, labels in fasttfr.read_images(
        "flowers.tfrecord", batch_size=16, dtype="float32", value_range=(-0.5, 0.5)
    ):
        extent = f"from {images.min():.2f} to {images.max():.2f}"
        print(f"{images.shape} {images.dtype} {extent}, labels {labels}")

    paths = fasttfr.extract_images("flowers.tfrecord", "flowers-restored")
    print(f"Saved {len(paths)} pictures, such as {paths[0]}")


if __name__ == "__main__":
    main()

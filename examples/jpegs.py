"""Pack JPEGs untouched into one file, and read them as small shuffled batches.

Usage: python jpegs.py [FOLDER], where FOLDER has .jpg files at any depth.
"""

import glob
import sys

from sample_pictures import draw_folders

import fasttfr


def main() -> None:
    folder = sys.argv[1] if sys.argv[1:] else str(draw_folders("shapes"))
    report = fasttfr.write_images(
        f"{glob.escape(folder)}/**/*.jpg",
        "jpegs.tfrecord",
        labels=None,
        keys={
            "image/encoded": "raw_image",
            "image/width": "width",
            "image/height": "height",
            "image/channels": "mode",
        },
        overwrite=True,
    )
    print(report)

    batches = fasttfr.read_images(
        "jpegs.tfrecord", size=64, shuffle=True, batch_size=3, drop_remainder=True, epochs=2
    )
    shapes = [images.shape for images, _ in batches]
    print(f"{len(shapes)} batches in two epochs, of shape", *set(shapes))

    fasttfr.contact_sheet("jpegs.tfrecord", rows=10, columns=10, size=64).save("jpegs-sheet.png")
    print("Wrote jpegs-sheet.png")


if __name__ == "__main__":
    main()

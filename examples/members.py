"""Write nine shop members, each with a portrait and a list of purchases, and read them back."""

import io

from PIL import Image, ImageDraw

import fasttfr

SCHEMA = {
    "member/name": fasttfr.FixedLenFeature([], "string"),
    "member/portrait": fasttfr.FixedLenFeature([], "string"),
    "member/age": fasttfr.FixedLenFeature([], "int64"),
    "member/height": fasttfr.FixedLenFeature([], "float32"),
    "member/products": fasttfr.VarLenFeature("int64"),
}


def portrait(number: int) -> bytes:
    """Draw a PNG file."""
    image = Image.new("RGB", (64, 64), "white")
    ImageDraw.Draw(image).ellipse((8, 8, 56, 56), fill=f"hsl({40 * number}, 70%, 50%)")
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def main() -> None:
    with fasttfr.Writer("members.tfrecord", SCHEMA) as writer:
        for number in range(9):
            writer.write(
                {
                    "member/name": f"会员{number}",
                    "member/portrait": portrait(number),
                    "member/age": 20 + 3 * number,
                    "member/height": 1.6 + 0.03 * number,
                    "member/products": list(range(100, 100 + number)),  # the first has none
                }
            )

    for row in fasttfr.Reader("members.tfrecord", SCHEMA):
        image = Image.open(io.BytesIO(row["member/portrait"]))
        print(
            f"{row['member/name'].decode()}: age {row['member/age']}, {row['member/height']:.2f} m,"
            f" portrait {image.width}x{image.height}, products {row['member/products'].tolist()}"
        )


if __name__ == "__main__":
    main()

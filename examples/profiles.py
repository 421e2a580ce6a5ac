"""Write profiles with features of fixed and of variable length; read rows, then a batch."""

import fasttfr

SCHEMA = {
    "name": fasttfr.FixedLenFeature([], "string"),
    "age": fasttfr.FixedLenFeature([], "int64"),
    "height": fasttfr.FixedLenFeature([], "float32"),
    "parents": fasttfr.FixedLenFeature([2], "string"),
    "likes": fasttfr.VarLenFeature("string"),
}
PROFILES = [
    {
        "name": "甲",
        "age": 20,
        "height": 1.83,
        "parents": ["甲父", "甲母"],
        "likes": ["围棋", "篮球"],
    },
    {"name": "乙", "age": 19, "height": 1.65, "parents": ["乙父", "乙母"], "likes": ["音乐"]},
    {"name": "丙", "age": 24, "height": 1.72, "parents": ["丙父", "丙母"], "likes": []},
]


def main() -> None:
    with fasttfr.Writer("profiles.tfrecord", SCHEMA) as writer:
        for profile in PROFILES:
            writer.write(profile)

    reader = fasttfr.Reader("profiles.tfrecord", SCHEMA)
    for row in reader:
        parents = [parent.decode() for parent in row["parents"]]
        likes = [like.decode() for like in row["likes"]]
        print(
            f"{row['name'].decode()}: age {row['age']}, {row['height']:.2f} m, {parents}, {likes}"
        )

    for batch in reader.batches(3):
        print(f"parents: shape {batch['parents'].shape}")
        print(f"likes: row splits {batch['likes'].row_splits.tolist()}")


if __name__ == "__main__":
    main()

"""Train a small Keras network on random crops, and test it on pictures that it has not seen.

Usage: python train_keras.py [FOLDER], where FOLDER holds a folder for each class. It runs on any
back end of Keras.
"""

import sys
from functools import partial

import keras
from sample_pictures import draw_folders

import fasttfr.keras

EPOCHS, SIDE = 30, 48


def network(classes: int) -> keras.Model:
    layers = [keras.Input((SIDE, SIDE, 3))]
    for width in (16, 32, 64):
        layers += [keras.layers.Conv2D(width, 3, 2), keras.layers.BatchNormalization(momentum=0.8)]
        layers += [keras.layers.ReLU()]
    layers += [keras.layers.GlobalMaxPooling2D(), keras.layers.Dense(classes, "softmax")]
    return keras.Sequential(layers)


def main() -> None:
    folder = sys.argv[1] if sys.argv[1:] else draw_folders("shapes", per_class=100)
    split = {"train": 0.8, "test": 0.2}
    report = fasttfr.write_images(folder, "keras", labels="folder", split=split, overwrite=True)
    print(report)

    images = partial(fasttfr.keras.ImageLoader, "keras", size=SIDE, batch_size=24, dtype="float32")
    training = images(split="train", shuffle=True, random_crop=(0.7, 1), flip=True)

    keras.utils.set_random_seed(0)
    model = network(len(training.classes))
    model.compile(keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(training, epochs=EPOCHS, verbose=2)
    _, accuracy = model.evaluate(images(split="test", fit="crop"), verbose=0)
    print(f"test accuracy {accuracy:.0%}")


if __name__ == "__main__":
    main()

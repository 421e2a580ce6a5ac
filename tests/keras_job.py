"""Trains, evaluates and predicts through fasttfr.keras, on whichever back end Keras has.

It reads the dataset "numbered" of 22 records, and prints the labels and sums that each run saw.
"""

import json
import sys

import keras
import numpy as np
from manual_support import run_example

import fasttfr.keras

OPTIONS = {"size": 4, "batch_size": 4, "dtype": "float32", "workers": 1}
TRAINING = OPTIONS | {"shuffle": True, "flip": True}


class Recorder(keras.metrics.Metric):
    """Notes the labels that reach the model, and not those that are only looked at."""

    def __init__(self):
        super().__init__()
        self.labels = self.add_variable((4,), "zeros")

    def update_state(self, labels, scores, sample_weight=None):
        labels = keras.ops.cast(keras.ops.reshape(labels, [-1]), "float32")
        self.labels.assign(keras.ops.concatenate([labels, -keras.ops.ones(4)])[:4])

    def result(self):
        return keras.ops.sum(self.labels)


def fitted(batches, **options):
    layers = [keras.Input((4, 4, 3)), keras.layers.Flatten(), keras.layers.Dense(22)]
    model, recorder, seen = keras.Sequential(layers), Recorder(), []
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("sgd", loss, metrics=[recorder], jit_compile=False)

    class Noting(keras.callbacks.Callback):
        def on_train_batch_end(self, step, logs=None):
            seen.extend(int(label) for label in recorder.labels.numpy() if label >= 0)

    model.fit(batches, verbose=0, callbacks=[Noting()], **options)
    return model, seen


def main():
    def loader(**options):
        return fasttfr.keras.ImageLoader("numbered", **options)

    ordered = loader(**OPTIONS)
    model, whole = fitted(loader(**TRAINING), epochs=3, validation_data=ordered, validation_steps=2)
    seen = {"whole": whole, "steps": int(model.optimizer.iterations)}
    seen["resumed"] = fitted(loader(initial_epoch=1, **TRAINING), initial_epoch=1, epochs=3)[1]
    seen["in parts"] = fitted(loader(**TRAINING), steps_per_epoch=2, epochs=6)[1]
    images = np.concatenate([ordered[index][0] for index in range(len(ordered))])
    errors = model.predict(ordered, verbose=0) - model.predict(images, verbose=0)
    seen["prediction error"] = float(abs(errors).max())
    shuffled = loader(**TRAINING)
    seen["sought"] = [shuffled[index][1].tolist() for index in (3, -1, 0)]
    seen["iterated"] = [int(n) for _ in range(2) for _, labels in shuffled for n in labels]
    run_example(fasttfr.keras.ImageLoader)
    print(json.dumps(seen | {"tensorflow": "tensorflow" in sys.modules}))


if __name__ == "__main__":
    main()

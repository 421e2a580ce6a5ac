/* The resizer and its weights. The input's last bytes choose the shapes, and all give pixels. */
#include "fuzz_pixels.h"

#include "pixels/weights.h"

enum { MOST_WEIGHT_BYTES = 1 << 16 };

/* What the kernels rely on, also for lines that are too long to fill with pixels. */
static void check_weights(ftr_span *input) {
    const uint32_t pixels = 1 + take(input, UINT32_MAX >> take(input, 32));
    const uint32_t halvings = take(input, FTR_MOST_HALVINGS + 2), outputs = 1 + take(input, 300);
    double start, extent;
    take_stretch(input, pixels, &start, &extent);
    extent /= 1u << take(input, 32);
    axis_shape shape = ftr_axis_shape(start, extent, pixels, halvings, outputs);
    shape.doubled = take(input, 2);
    if (ftr_axis_bytes(shape) > MOST_WEIGHT_BYTES) return;

    resize_axis axis = {0};
    CHECK(ftr_axis_prepare(&axis, shape));
    CHECK(axis.end <= (shape.doubled ? (shape.samples - 1) / 2 + 1 : shape.samples));
    for (size_t i = 0; i < outputs; i++) {
        long sum = 0, magnitude = 0;
        for (size_t tap = 0; tap < axis.taps; tap++) {
            sum += axis.weights[i * axis.taps + tap];
            magnitude += abs(axis.weights[i * axis.taps + tap]);
        }
        CHECK(sum == 1 << WEIGHT_BITS && magnitude < 2 << WEIGHT_BITS);
        CHECK((size_t)axis.begin + axis.firsts[i] + axis.taps <= axis.end);
    }
    ftr_buffer_free(&axis.memory);
}

static ftr_size take_size(ftr_span *input) {
    const uint32_t thin = take(input, 8);
    ftr_size size;
    size.height = 1 + take(input, thin == 6 ? 3 : thin == 7 ? 2000 : 100);
    size.width = 1 + take(input, thin == 7 ? 3 : thin == 6 ? 2000 : 100);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ftr_span input = {data, size};
    const ftr_size stored = take_size(&input);
    const ftr_transform transform = take_transform(&input, stored);
    const uint32_t channels = 1 + take(&input, 4), halvings = take(&input, FTR_MOST_HALVINGS + 1);
    check_weights(&input);

    const ftr_size halved = {((stored.height - 1) >> halvings) + 1,
                             ((stored.width - 1) >> halvings) + 1};
    const size_t bytes = (size_t)halved.height * halved.width * channels;
    uint8_t *pixels = calloc(bytes, 1);
    CHECK(pixels != NULL);
    for (size_t at = 0; size && at < bytes; at += size)
        memcpy(pixels + at, data, bytes - at < size ? bytes - at : size);

    const ftr_picture picture = {pixels, halved, channels};
    uint8_t *fast = new_canvas(&transform, channels), *portable = new_canvas(&transform, channels);
    CHECK(!ftr_picture_transform(used_workspace(), picture, halvings, &transform, fast));
    ftr_workspace *fresh = fresh_workspace();
    CHECK(!ftr_picture_transform(fresh, picture, halvings, &transform, portable));
    CHECK(!memcmp(fast, portable, canvas_bytes(&transform, channels)));
    ftr_workspace_free(fresh);
    free(pixels);
    free(fast);
    free(portable);
    return 0;
}

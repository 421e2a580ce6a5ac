#include "loader/loader.h"

/* Inlined for each size of value, so that a copy is one move. */
static inline void put_plane(const uint8_t *restrict in, size_t channels, size_t count,
                             const uint8_t *restrict levels, size_t bytes, uint8_t *restrict out,
                             size_t step) {
    for (size_t i = 0; i < count; i++, in += channels, out += step)
        memcpy(out, levels ? levels + *in * bytes : in, bytes);
}

void ftr_put_values(const ftr_value_layout *layout, ftr_picture picture, uint8_t *out) {
    const size_t width = picture.size.width, channels = picture.channels;
    const size_t bytes = layout->value_bytes, pixels = picture.size.height * width;
    const size_t step = layout->channels_first ? bytes : channels * bytes;
    const size_t plane = layout->channels_first ? pixels * bytes : bytes;
    for (size_t first = 0; first < pixels; first += width) {
        for (size_t channel = 0; channel < channels; channel++) {
            const uint8_t *in = picture.data + first * channels + channel;
            uint8_t *to = out + first * step + channel * plane;
            if (!layout->levels) {
                put_plane(in, channels, width, NULL, 1, to, step);
                continue;
            }
            const uint8_t *levels = layout->levels + channel * 256 * bytes;
            if (bytes == 4) put_plane(in, channels, width, levels, 4, to, step);
            else if (bytes == 2) put_plane(in, channels, width, levels, 2, to, step);
            else put_plane(in, channels, width, levels, bytes, to, step);
        }
    }
}

static bool make_pixels(const ftr_loading *loading, const ftr_stored_picture *picture,
                        ftr_workspace *workspace, uint8_t *out) {
    ftr_jpeg jpeg;
    jpeg.ordinary = false;
    ftr_size size = picture->raw_size;
    if (!size.height) {
        const ftr_image image = ftr_probe(picture->data.data, picture->data.size, &jpeg);
        if (image.verdict != FTR_IMAGE_SOUND || !jpeg.ordinary) return false;
        size = (ftr_size){image.height, image.width};
    }
    const uint64_t pixels = (uint64_t)size.height * size.width;
    if (!pixels || pixels > loading->max_pixels) return false;
    const ftr_transform transform = ftr_view_transform(&loading->view, size, picture->record);
    if (jpeg.ordinary)
        return !ftr_jpeg_decode(workspace, &jpeg, &transform, loading->channels, false, out);
    if (picture->data.size % loading->channels || picture->data.size / loading->channels != pixels)
        return false;
    if (ftr_transform_changes_nothing(&transform))
        return ftr_copy(out, picture->data.data, picture->data.size);
    const ftr_picture raw = {picture->data.data, size, loading->channels};
    return !ftr_picture_transform(workspace, raw, 0, &transform, out);
}

bool ftr_load_picture(const ftr_loading *loading, const ftr_stored_picture *picture,
                      ftr_workspace *workspace, ftr_buffer *scratch, uint8_t *out) {
    if (!loading->layout.levels && !loading->layout.channels_first)
        return make_pixels(loading, picture, workspace, out);
    const ftr_size size = loading->view.size;
    uint8_t *pixels =
        ftr_buffer_scratch(scratch, (size_t)size.height * size.width * loading->channels);
    if (!pixels || !make_pixels(loading, picture, workspace, pixels)) return false;
    ftr_put_values(&loading->layout, (ftr_picture){pixels, size, loading->channels}, out);
    return true;
}

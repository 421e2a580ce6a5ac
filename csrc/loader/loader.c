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

ftr_transform ftr_loading_transform(const ftr_loading *loading, ftr_size stored, ftr_size leader,
                                    uint64_t record) {
    if (!leader.height) return ftr_view_transform(&loading->view, stored, record);
    const ftr_transform main = ftr_view_transform(&loading->view, leader, record);
    return ftr_following(&main, stored, loading->canvas.height ? loading->canvas : stored);
}

static const ftr_picture NOT_LOADED = {0};

static ftr_picture make_pixels(const ftr_loading *loading, const ftr_stored_picture *picture,
                               ftr_workspace *workspace, uint8_t *out) {
    const ftr_span data = picture->data;
    ftr_picture found = {data.data, picture->raw_size, loading->channels};
    ftr_jpeg jpeg;
    jpeg.ordinary = false;
    if (!found.size.height) {
        /* Probing a PNG would compute its checksums for nothing. */
        if (!data.size || data.data[0] != 0xFF) return NOT_LOADED;
        const ftr_image image = ftr_probe(data.data, data.size, &jpeg);
        if (image.verdict != FTR_IMAGE_SOUND || !jpeg.ordinary) return NOT_LOADED;
        found = (ftr_picture){data.data, {image.height, image.width}, image.channels};
    }
    const uint64_t pixels = (uint64_t)found.size.height * found.size.width;
    if (!pixels || pixels > loading->max_pixels) return NOT_LOADED;
    const ftr_transform transform =
        ftr_loading_transform(loading, found.size, picture->leader, picture->record);
    ftr_status status = FTR_OK;
    if (jpeg.ordinary)
        status = ftr_jpeg_decode(workspace, &jpeg, &transform, loading->channels,
                                 loading->checks_all, out);
    else if (data.size % found.channels || data.size / found.channels != pixels) return NOT_LOADED;
    else if (ftr_transform_changes_nothing(&transform)) ftr_copy(out, data.data, data.size);
    else status = ftr_picture_transform(workspace, found, 0, &transform, out);
    return status ? NOT_LOADED : found;
}

ftr_picture ftr_load_picture(const ftr_loading *loading, const ftr_stored_picture *picture,
                             ftr_workspace *workspace, ftr_buffer *scratch, uint8_t *out) {
    if (!loading->layout.levels && !loading->layout.channels_first)
        return make_pixels(loading, picture, workspace, out);
    const ftr_size size = loading->canvas;
    uint8_t *pixels =
        ftr_buffer_scratch(scratch, (size_t)size.height * size.width * loading->channels);
    const ftr_picture found =
        pixels ? make_pixels(loading, picture, workspace, pixels) : NOT_LOADED;
    if (found.channels)
        ftr_put_values(&loading->layout, (ftr_picture){pixels, size, loading->channels}, out);
    return found;
}

/* Transforms interleaved pixels. */
#include "pixels/picture.h"

enum { RECIPROCAL_BITS = 16 };

static bool has_alpha(size_t channels) { return channels % 2 == 0; }

FTR_INLINE void premultiply_row(const uint8_t *in, size_t width, size_t channels,
                                uint8_t *restrict out) {
    for (size_t x = 0; x < width; x++, in += channels, out += channels) {
        const uint8_t alpha = out[channels - 1] = in[channels - 1];
        for (size_t i = 0; i + 1 < channels; i++)
            out[i] = (uint8_t)((uint16_t)(in[i] * alpha + OPAQUE / 2) / OPAQUE);
    }
}

/* Colours are weighted by their alpha, so that what is transparent does not bleed into the rest. */
static sample_view premultiplied(ftr_workspace *workspace, sample_view source, size_t channels) {
    const ftr_region needed = ftr_resizer_needs(&workspace->luma);
    const size_t stride = needed.width * channels;
    uint8_t *copy = ftr_buffer_scratch(&workspace->premultiplied, needed.height * stride);
    for (size_t y = 0; copy && y < needed.height; y++) {
        const uint8_t *in = sample_at(source, needed.top + y, needed.left, channels);
        if (channels == 2) premultiply_row(in, needed.width, 2, copy + y * stride);
        else premultiply_row(in, needed.width, 4, copy + y * stride);
    }
    return (sample_view){copy, stride, needed.top, needed.left};
}

static void unpremultiply_row(uint8_t *pixel, size_t width, size_t channels) {
    for (size_t x = 0; x < width; x++, pixel += channels) {
        const uint32_t alpha = pixel[channels - 1];
        if (alpha == OPAQUE) continue;
        const uint32_t factor = alpha ? ((uint32_t)OPAQUE << RECIPROCAL_BITS) / alpha : 0;
        for (size_t i = 0; i + 1 < channels; i++) {
            const uint32_t level = pixel[i] < alpha ? pixel[i] : alpha;
            pixel[i] =
                (uint8_t)((level * factor + (1u << (RECIPROCAL_BITS - 1))) >> RECIPROCAL_BITS);
        }
    }
}

ftr_status ftr_picture_prepare(ftr_workspace *workspace, size_t channels, unsigned halvings,
                               const ftr_transform *transform) {
    const ftr_crop crop = transform->crop;
    const ftr_size stored = transform->stored, size = transform->size;
    return ftr_resizer_prepare(
        &workspace->luma,
        ftr_axis_shape(crop.top, crop.height, stored.height, halvings, size.height),
        ftr_axis_shape(crop.left, crop.width, stored.width, halvings, size.width), channels);
}

ftr_status ftr_picture_resize(ftr_workspace *workspace, sample_view source,
                              const ftr_transform *transform, uint8_t *out) {
    const resizer *state = &workspace->luma;
    const ftr_size size = transform->size;
    const size_t channels = state->channels;
    if (has_alpha(channels)) source = premultiplied(workspace, source, channels);
    const size_t stride = strip_stride(state);
    uint8_t *strip = ftr_buffer_scratch(&workspace->rows, LANES * stride);
    if (!source.data || !strip) return FTR_NO_MEMORY;
    const row_target target = ftr_canvas_begin(workspace, transform, channels, out);
    if (!target.data) return FTR_NO_MEMORY;
    for (size_t top = 0; top < size.height; top += LANES) {
        const size_t rows = size.height - top < LANES ? size.height - top : LANES;
        ftr_resize_strip(state, source, top, rows, strip);
        for (size_t y = 0; y < rows; y++) {
            if (has_alpha(channels)) unpremultiply_row(strip + y * stride, size.width, channels);
            memcpy(target.data + (top + y) * target.stride, strip + y * stride,
                   size.width * channels);
        }
    }
    ftr_canvas_finish(workspace, transform, channels, out);
    return FTR_OK;
}

static ftr_status cut(ftr_workspace *workspace, sample_view source, size_t channels,
                      ftr_region region, const ftr_transform *transform, uint8_t *out) {
    const row_target target = ftr_canvas_begin(workspace, transform, channels, out);
    if (!target.data) return FTR_NO_MEMORY;
    const uint8_t *in = sample_at(source, region.top, region.left, channels);
    for (size_t y = 0; y < region.height; y++)
        memcpy(target.data + y * target.stride, in + y * source.stride, region.width * channels);
    ftr_canvas_finish(workspace, transform, channels, out);
    return FTR_OK;
}

ftr_status ftr_picture_transform(ftr_workspace *workspace, ftr_picture picture, unsigned halvings,
                                 const ftr_transform *transform, uint8_t *out) {
    const size_t channels = picture.channels;
    const sample_view source = {.data = picture.data, .stride = picture.size.width * channels};
    ftr_region region;
    if (!halvings && ftr_transform_only_cuts(transform, &region))
        return ftr_workspace_done(workspace,
                                  cut(workspace, source, channels, region, transform, out));
    ftr_status status = ftr_picture_prepare(workspace, channels, halvings, transform);
    if (!status) status = ftr_picture_resize(workspace, source, transform, out);
    return ftr_workspace_done(workspace, status);
}

/* From a JPEG's planes to pixels. As a rule the planes are resized first, so that chroma is never
 * brought to its full size, and colour is converted only for the pixels of the result. */
#include "pixels/clipping.h"
#include "pixels/colour.h"
#include "pixels/picture.h"
#include "pixels/upsample.h"

typedef struct {
    ftr_workspace *workspace;
    const ftr_jpeg *jpeg;
    const ftr_transform *transform;
    size_t channels, plane_count;
    bool checks_all;
    plane planes[MOST_COMPONENTS];
    row_target target;
    size_t width;     /* of the rows that go there */
    uint8_t *scratch; /* `per_plane` bytes for each plane */
    size_t per_plane;
    uint8_t *neutral, *rgb; /* a row each: the chroma of grey, and colour before it gets alpha */
} decoding;

static void write_row(const decoding *job, size_t y, const uint8_t *const samples[]) {
    const size_t width = job->width;
    uint8_t *out = job->target.data + y * job->target.stride;
    if (job->channels == 1) {
        memcpy(out, samples[0], width);
        return;
    }
    const bool grey = job->plane_count == 1;
    const uint8_t *rgb = job->rgb;
    ftr_kernels->colour(samples[0], grey ? job->neutral : samples[1],
                        grey ? job->neutral : samples[2], width,
                        job->channels == 3 ? out : job->rgb);
    for (size_t x = 0; job->channels == 4 && x < width; x++) {
        memcpy(out + 4 * x, rgb + 3 * x, 4); /* the row has a byte to spare */
        out[4 * x + 3] = OPAQUE;
    }
}

static bool contains(ftr_region outer, ftr_region inner) {
    return outer.top <= inner.top && inner.top + inner.height <= outer.top + outer.height &&
           outer.left <= inner.left && inner.left + inner.width <= outer.left + outer.width;
}

static bool allocate_rows(decoding *job, size_t width, size_t per_plane) {
    const size_t planes = job->plane_count * per_plane;
    uint8_t *memory =
        ftr_buffer_scratch(&job->workspace->rows, CACHE_LINE_BYTES + planes + 4 * width + 1);
    if (!memory) return false;
    job->width = width;
    job->per_plane = per_plane;
    job->scratch = at_cache_line(memory);
    job->neutral = memset(job->scratch + planes, NEUTRAL, width);
    job->rgb = job->neutral + width;
    return true;
}

static ftr_status read_planes(decoding *job) {
    return ftr_read_planes(job->workspace, job->jpeg, job->planes, job->plane_count,
                           job->checks_all);
}

/* Reads what write_region takes, unless the planes hold it already. */
static ftr_status read_region(decoding *job, ftr_region region) {
    bool held = true;
    for (size_t i = 0; i < job->plane_count; i++) {
        plane *each = &job->planes[i];
        const ftr_region needed = i ? ftr_upsampling_needs(job->jpeg, region) : region;
        held = held && !each->halvings && contains(each->needed, needed);
        *each = (plane){0, needed, each->view};
    }
    const ftr_status status = held ? FTR_OK : read_planes(job);
    if (status) return status;
    return allocate_rows(job, region.width, upsampling_bytes(region.width)) ? FTR_OK
                                                                            : FTR_NO_MEMORY;
}

static void write_region(const decoding *job, ftr_region region) {
    for (uint32_t y = region.top; y < region.top + region.height; y++) {
        const uint8_t *samples[MOST_COMPONENTS] = {
            sample_at(job->planes[0].view, y, region.left, 1)};
        for (size_t i = 1; i < job->plane_count; i++)
            samples[i] = ftr_upsample_row(job->jpeg, job->planes[i].view, y, region.left,
                                          region.width, job->scratch + i * job->per_plane);
        write_row(job, y - region.top, samples);
    }
}

/* Chroma of half the size is filtered as if it had been upsampled, unless it is reduced so far
 * that the difference is lost. */
static axis_shape shape_of(double start, double extent, uint32_t pixels, uint32_t per_sample,
                           unsigned halvings, uint32_t outputs) {
    const bool doubled = per_sample == 2 && !halvings;
    if (per_sample == 2 && !doubled) halvings++;
    axis_shape shape = ftr_axis_shape(start, extent, pixels, halvings, outputs);
    shape.doubled = doubled;
    return shape;
}

/* Without subsampling, all planes have the same weights. */
static resizer *resizer_of(const decoding *job, size_t component) {
    const bool subsampled = component && job->jpeg->luma_down * job->jpeg->luma_across > 1;
    return subsampled ? &job->workspace->chroma : &job->workspace->luma;
}

static ftr_status read_for_resizing(decoding *job) {
    const ftr_transform *transform = job->transform;
    const ftr_crop crop = transform->crop;
    const ftr_jpeg *jpeg = job->jpeg;
    for (size_t i = 0; i < job->plane_count; i++) {
        const ftr_size unit = {i ? jpeg->luma_down : 1, i ? jpeg->luma_across : 1};
        const unsigned halvings = ftr_transform_halvings(transform, unit);
        const axis_shape down = shape_of(crop.top, crop.height, jpeg->height, unit.height, halvings,
                                         transform->size.height);
        const axis_shape across = shape_of(crop.left, crop.width, jpeg->width, unit.width, halvings,
                                           transform->size.width);
        const ftr_status status = ftr_resizer_prepare(resizer_of(job, i), down, across, 1);
        if (status) return status;
        job->planes[i].halvings = halvings;
        job->planes[i].needed = ftr_resizer_needs(resizer_of(job, i));
    }
    return read_planes(job);
}

static void write_resized(const decoding *job) {
    const size_t height = job->transform->size.height, stride = job->per_plane / LANES;
    for (size_t top = 0; top < height; top += LANES) {
        const size_t rows = height - top < LANES ? height - top : LANES;
        for (size_t i = 0; i < job->plane_count; i++)
            ftr_resize_strip(resizer_of(job, i), job->planes[i].view, top, rows,
                             job->scratch + i * job->per_plane);
        for (size_t y = 0; y < rows; y++) {
            const uint8_t *samples[MOST_COMPONENTS];
            for (size_t i = 0; i < job->plane_count; i++)
                samples[i] = job->scratch + i * job->per_plane + y * stride;
            write_row(job, top + y, samples);
        }
    }
}

/* Not for a picture that is large enough to be halved, whose whole pixels would take much memory.
 */
static ftr_status convert_then_resize(decoding *job, uint8_t *out) {
    ftr_workspace *workspace = job->workspace;
    ftr_status status = ftr_picture_prepare(workspace, job->channels, 0, job->transform);
    if (status) return status;
    const ftr_region region = ftr_resizer_needs(&workspace->luma);
    if ((status = read_region(job, region))) return status;
    const size_t stride = region.width * job->channels;
    job->target =
        (row_target){ftr_buffer_scratch(&workspace->unresized, region.height * stride), stride};
    if (!job->target.data) return FTR_NO_MEMORY;
    write_region(job, region);
    const sample_view pixels = {job->target.data, stride, region.top, region.left};
    return ftr_picture_resize(workspace, pixels, job->transform, out);
}

static ftr_status decode(decoding *job, uint8_t *out) {
    const ftr_transform *transform = job->transform;
    ftr_region region;
    const bool only_cuts = ftr_transform_only_cuts(transform, &region);
    const ftr_status status = only_cuts ? read_region(job, region) : read_for_resizing(job);
    if (status) return status;
    if (!only_cuts) {
        if (job->plane_count > 1 && ftr_colours_clip(job->jpeg, job->planes))
            return job->planes[0].halvings ? FTR_SUSPECT : convert_then_resize(job, out);
        if (!allocate_rows(job, transform->size.width, LANES * strip_stride(resizer_of(job, 0))))
            return FTR_NO_MEMORY;
    }
    job->target = ftr_canvas_begin(job->workspace, transform, job->channels, out);
    if (!job->target.data) return FTR_NO_MEMORY;
    if (only_cuts) write_region(job, region);
    else write_resized(job);
    ftr_canvas_finish(job->workspace, transform, job->channels, out);
    return FTR_OK;
}

ftr_status ftr_jpeg_decode(ftr_workspace *workspace, const ftr_jpeg *jpeg,
                           const ftr_transform *transform, uint32_t channels, bool checks_all,
                           uint8_t *out) {
    decoding job = {workspace, jpeg, transform, channels, channels == 1 ? 1 : jpeg->components,
                    .checks_all = checks_all};
    return ftr_workspace_done(workspace, decode(&job, out));
}

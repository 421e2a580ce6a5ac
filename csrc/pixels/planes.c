#include "pixels/planes.h"

/* How one component's blocks become rows of its plane. */
typedef struct {
    int16_t quantisation[PAIR_SIZE];
    size_t first_row;  /* among the rows of blocks */
    ftr_size blocks;   /* in an MCU */
    unsigned halvings;
    uint8_t *band;     /* where a row of MCUs goes: the plane itself, unless it is halved */
    size_t band_stride;
    uint8_t *next_row; /* of the plane */
    size_t stride;
} plane_writer;

static ftr_size blocks_in_mcu(const ftr_jpeg *jpeg, size_t component) {
    return component ? (ftr_size){1, 1} : (ftr_size){jpeg->luma_down, jpeg->luma_across};
}

/* The samples of a plane in one MCU: at least one, since a block is halved at most 3 times. */
static ftr_size samples_in_mcu(const ftr_jpeg *jpeg, size_t component, unsigned halvings) {
    const ftr_size blocks = blocks_in_mcu(jpeg, component);
    return (ftr_size){blocks.height * BLOCK_SIDE >> halvings,
                      blocks.width * BLOCK_SIDE >> halvings};
}

static uint32_t least(uint32_t a, uint32_t b) { return a < b ? a : b; }

static uint32_t most(uint32_t a, uint32_t b) { return a > b ? a : b; }

static ftr_region needed_mcus(const ftr_jpeg *jpeg, const plane *planes, size_t count) {
    uint32_t top = UINT32_MAX, left = UINT32_MAX, bottom = 0, right = 0;
    for (size_t i = 0; i < count; i++) {
        const ftr_size unit = samples_in_mcu(jpeg, i, planes[i].halvings);
        const ftr_region needed = planes[i].needed;
        top = least(top, needed.top / unit.height);
        left = least(left, needed.left / unit.width);
        bottom = most(bottom, (needed.top + needed.height - 1) / unit.height + 1);
        right = most(right, (needed.left + needed.width - 1) / unit.width + 1);
    }
    return (ftr_region){top, left, bottom - top, right - left};
}

static void load_quantisation(ftr_quantisation table, int16_t *pair) {
    const uint8_t *values = table.steps;
    for (size_t i = 0; i < BLOCK_SIZE; i++) {
        int16_t *first = pair + ftr_zigzag_offsets[i];
        first[0] = first[BLOCK_SIDE] =
            (int16_t)(table.wide ? values[2 * i] << 8 | values[2 * i + 1] : values[i]);
    }
}

/* Strides are whole lanes, which leaves room for the last pair of blocks, and for the half lanes
 * in which halving writes. */
static bool open_plane(ftr_workspace *workspace, const ftr_jpeg *jpeg, size_t component,
                       ftr_region mcus, plane *result, plane_writer *writer) {
    const ftr_size unit = samples_in_mcu(jpeg, component, result->halvings);
    load_quantisation(jpeg->quantisation[component], writer->quantisation);
    writer->first_row = component ? FIRST_CHROMA_ROW + component - 1 : 0;
    writer->blocks = blocks_in_mcu(jpeg, component);
    writer->halvings = result->halvings;
    writer->band_stride = in_whole_lanes((size_t)mcus.width * unit.width << result->halvings);
    writer->stride = in_whole_lanes((size_t)mcus.width * unit.width);

    const size_t bytes = (size_t)mcus.height * unit.height * writer->stride;
    uint8_t *memory = ftr_buffer_scratch(&workspace->planes[component], bytes + CACHE_LINE_BYTES);
    if (!memory) return false;
    writer->band = writer->next_row = at_cache_line(memory);
    result->view = (sample_view){writer->next_row, writer->stride, mcus.top * unit.height,
                                 mcus.left * unit.width};
    if (writer->halvings)
        writer->band = ftr_buffer_scratch(&workspace->bands[component],
                                          writer->blocks.height * BLOCK_SIDE * writer->band_stride);
    return writer->band != NULL;
}

/* `done` is a multiple of MCUS_AT_ONCE, so the blocks start at a whole pair. */
static bool write_blocks(const plane_writer *writer, int16_t *coefficients, size_t done,
                         size_t count) {
    bool in_range = true;
    for (size_t row = 0; row < writer->blocks.height; row++) {
        uint8_t *out =
            writer->band + (row * writer->band_stride + done * writer->blocks.width) * BLOCK_SIDE;
        in_range &= ftr_kernels->idct(coefficients + (writer->first_row + row) * ROW_SIZE,
                                      (count * writer->blocks.width + 1) / 2, writer->quantisation,
                                      out, writer->band_stride);
    }
    return in_range;
}

/* All halvings but the last are in place. */
static void finish_band(plane_writer *writer) {
    const size_t stride = writer->band_stride;
    size_t rows = writer->blocks.height * BLOCK_SIDE, width = stride;
    for (unsigned left = writer->halvings; left; left--, width = in_whole_lanes(width / 2)) {
        rows /= 2;
        for (size_t y = 0; y < rows; y++) {
            const uint8_t *upper = writer->band + 2 * y * stride;
            uint8_t *out =
                left > 1 ? writer->band + y * stride : writer->next_row + y * writer->stride;
            ftr_kernels->halve(upper, upper + stride, width, out);
        }
    }
    writer->next_row += rows * writer->stride;
    if (!writer->halvings) writer->band = writer->next_row;
}

static bool read_band(scan_reader *reader, size_t mcus, int16_t *coefficients,
                      plane_writer *writers, size_t writer_count) {
    for (size_t done = 0; done < mcus; done += MCUS_AT_ONCE) {
        const size_t count = mcus - done < MCUS_AT_ONCE ? mcus - done : MCUS_AT_ONCE;
        if (!ftr_kernels->decode_mcus(reader, count, coefficients)) return false;
        for (size_t i = 0; i < writer_count; i++)
            if (!write_blocks(&writers[i], coefficients, done, count)) return false;
    }
    for (size_t i = 0; i < writer_count; i++) finish_band(&writers[i]);
    return true;
}

static bool ends_after(scan_reader *reader, size_t mcus) {
    return ftr_kernels->skip_mcus(reader, mcus) && interval_is_done(reader, reader->reader);
}

ftr_status ftr_read_planes(ftr_workspace *workspace, const ftr_jpeg *jpeg, plane *planes,
                           size_t count, bool checks_all) {
    const ftr_region mcus = needed_mcus(jpeg, planes, count);
    const size_t total = jpeg->scans->mcus;
    const bool skips = (size_t)mcus.height * mcus.width < total;
    scan_reader reader;
    const ftr_status status = ftr_scan_open(&reader, &workspace->scan, jpeg, count, skips);
    if (status) return status;

    plane_writer writers[MOST_COMPONENTS];
    for (size_t i = 0; i < count; i++)
        if (!open_plane(workspace, jpeg, i, mcus, &planes[i], &writers[i])) return FTR_NO_MEMORY;
    _Alignas(CACHE_LINE_BYTES) int16_t coefficients[BLOCK_ROWS * ROW_SIZE] = {0};
    size_t next = 0;
    for (size_t row = mcus.top; row < mcus.top + mcus.height; row++) {
        const size_t start = row * jpeg->mcus_across + mcus.left;
        if (!ftr_kernels->skip_mcus(&reader, start - next) ||
            !read_band(&reader, mcus.width, coefficients, writers, count))
            return FTR_SUSPECT;
        next = start + mcus.width;
    }
    return (!checks_all && next < total) || ends_after(&reader, total - next) ? FTR_OK
                                                                              : FTR_SUSPECT;
}

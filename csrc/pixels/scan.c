/* Prepares a scan for reading: its data without stuffing, its restart intervals and its tables. */
#include "pixels/scan.h"

enum {
    FIRST_RESTART_MARKER = 0xd0,
    RESTART_MARKERS = 8,
    MOST_BYTES_IN_BLOCK = BLOCK_SIZE * (LONGEST_CODE + LARGEST_DC_SIZE) / 8,
    /* A reader checks its place after each MCU, and loads up to 16 bytes ahead of it. */
    PADDING = MOST_BLOCKS_IN_MCU * MOST_BYTES_IN_BLOCK + 16,
};

#define AT(row, column) ((row) * PAIR_STRIDE + (column))
const uint8_t ftr_zigzag_offsets[256] = {
    AT(0, 0), AT(0, 1), AT(1, 0), AT(2, 0), AT(1, 1), AT(0, 2), AT(0, 3), AT(1, 2),
    AT(2, 1), AT(3, 0), AT(4, 0), AT(3, 1), AT(2, 2), AT(1, 3), AT(0, 4), AT(0, 5),
    AT(1, 4), AT(2, 3), AT(3, 2), AT(4, 1), AT(5, 0), AT(6, 0), AT(5, 1), AT(4, 2),
    AT(3, 3), AT(2, 4), AT(1, 5), AT(0, 6), AT(0, 7), AT(1, 6), AT(2, 5), AT(3, 4),
    AT(4, 3), AT(5, 2), AT(6, 1), AT(7, 0), AT(7, 1), AT(6, 2), AT(5, 3), AT(4, 4),
    AT(3, 5), AT(2, 6), AT(1, 7), AT(2, 7), AT(3, 6), AT(4, 5), AT(5, 4), AT(6, 3),
    AT(7, 2), AT(7, 3), AT(6, 4), AT(5, 5), AT(4, 6), AT(3, 7), AT(4, 7), AT(5, 6),
    AT(6, 5), AT(7, 4), AT(7, 5), AT(6, 6), AT(5, 7), AT(6, 7), AT(7, 6), AT(7, 7),
};

/* Copies the scan, with FF for each FF 00 and without its restart markers, and notes where each of
 * its `intervals` ends. The copy is never longer than the scan. False if the markers are wrong. */
static bool unstuff(const ftr_jpeg_scan *scan, size_t intervals, uint8_t *copy, uint32_t *ends) {
    const uint8_t *in = scan->data, *end = in + scan->size;
    while (end > in && end[-1] == 0xff) end--; /* fill before the end marker */
    size_t size = 0, restarts = 0;
    for (const uint8_t *found; (found = memchr(in, 0xff, (size_t)(end - in)));) {
        memcpy(copy + size, in, (size_t)(found - in) + 1);
        size += (size_t)(found - in);
        in = found + 1; /* which is before `end`, since the last byte is not FF */
        if (*in == 0) {
            size++;
        } else {
            while (*in == 0xff) in++;
            if (*in != FIRST_RESTART_MARKER + restarts % RESTART_MARKERS) return false;
            if (restarts + 1 == intervals) return false;
            ends[restarts++] = (uint32_t)size;
        }
        in++;
    }
    memcpy(copy + size, in, (size_t)(end - in));
    size += (size_t)(end - in);
    memset(copy + size, 0, PADDING);
    ends[restarts] = (uint32_t)size;
    return restarts + 1 == intervals;
}

static void list_blocks(scan_reader *reader, scan_memory *memory, const ftr_jpeg_scan *scan,
                        size_t wanted, bool skips) {
    huffman_tables *tables = NULL;
    for (uint8_t component = 0; component < scan->components; component++) {
        const ftr_jpeg_tables *own = &scan->tables[component];
        if (!tables || own->dc != own[-1].dc || own->ac != own[-1].ac) {
            tables = &memory->tables[component];
            ftr_huffman_load(tables, own->dc, own->ac);
        }
        if (component < wanted) ftr_huffman_need_pairs(tables);
        if (component >= wanted || skips) ftr_huffman_need_runs(tables);

        const uint8_t across = component ? 1 : (uint8_t)scan->luma_across;
        const uint8_t first_row = component ? FIRST_CHROMA_ROW + component - 1 : 0;
        for (uint8_t row = 0; row < (component ? 1 : scan->luma_down); row++)
            for (uint8_t column = 0; column < across; column++)
                reader->blocks[reader->block_count++] = (mcu_block){
                    tables, component, first_row + row, column, across, component < wanted};
    }
}

ftr_status ftr_scan_open(scan_reader *reader, scan_memory *memory, const ftr_jpeg_scan *scan,
                         size_t wanted, bool skips) {
    const size_t interval = scan->restart_interval ? scan->restart_interval : mcus_in(scan);
    const size_t intervals = (mcus_in(scan) - 1) / interval + 1;
    if (intervals > scan->size) return FTR_SUSPECT;

    uint8_t *data = ftr_buffer_scratch(&memory->data, scan->size + PADDING);
    uint32_t *ends = ftr_buffer_scratch(&memory->interval_ends, intervals * sizeof *ends);
    if (!data || !ends) return FTR_NO_MEMORY;
    if (!unstuff(scan, intervals, data, ends)) return FTR_SUSPECT;

    *reader = (scan_reader){.reader = {.next = data},
                            .data = data,
                            .interval_end = ends,
                            .interval = interval,
                            .left_in_interval = interval};
    list_blocks(reader, memory, scan, wanted, skips);
    return FTR_OK;
}

/* Prepares an ordinary JPEG's scan for reading: its data, its blocks and their tables. */
#include "pixels/scan.h"

/* A reader checks its place after each MCU, and loads up to 16 bytes ahead of it. */
_Static_assert(MOST_BLOCKS_IN_MCU * MOST_BYTES_IN_BLOCK + 16 <= SCAN_PADDING, "reads past the end");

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

static void list_blocks(scan_reader *reader, scan_memory *memory, const ftr_jpeg *jpeg,
                        size_t wanted, bool skips) {
    huffman_tables *tables = NULL;
    for (uint8_t component = 0; component < jpeg->components; component++) {
        const ftr_scan_component *own = &jpeg->scans->components[component];
        if (!tables || own->dc != own[-1].dc || own->ac != own[-1].ac) {
            tables = &memory->tables[component];
            ftr_huffman_load(tables, own->dc, own->ac);
        }
        if (component < wanted) ftr_huffman_need_pairs(tables);
        if (component >= wanted || skips) ftr_huffman_need_runs(tables);

        const uint8_t across = component ? 1 : (uint8_t)jpeg->luma_across;
        const uint8_t first_row = component ? FIRST_CHROMA_ROW + component - 1 : 0;
        for (uint8_t row = 0; row < (component ? 1 : jpeg->luma_down); row++)
            for (uint8_t column = 0; column < across; column++)
                reader->blocks[reader->block_count++] = (mcu_block){
                    tables, component, first_row + row, column, across, component < wanted};
    }
}

ftr_status ftr_scan_open(scan_reader *reader, scan_memory *memory, const ftr_jpeg *jpeg,
                         size_t wanted, bool skips) {
    unstuffed_scan *copy = &memory->unstuffed;
    const ftr_status status = ftr_unstuff(copy, jpeg->scans);
    if (status) return status == FTR_DAMAGED_SCAN ? FTR_SUSPECT : status;
    *reader = (scan_reader){.reader = {.next = copy->data},
                            .data = copy->data,
                            .interval_end = copy->bounds + 1,
                            .interval = copy->interval,
                            .left_in_interval = copy->interval};
    list_blocks(reader, memory, jpeg, wanted, skips);
    return FTR_OK;
}

/* Checks a JPEG by walking the Huffman symbols of each of its scans. */
#include "pixels/workspace.h"

/* Whether it lists a symbol that the walks do not know, though libjpeg may put up with it. */
static bool has_odd_symbol(const uint8_t *table, code_kind kind) {
    symbol_list list = {0};
    if (table) ftr_huffman_list(&list, table, kind);
    for (size_t i = 0; i < list.count; i++)
        if (!list.symbols[i].bits) return true;
    return false;
}

static ftr_status check_scan(ftr_workspace *workspace, const ftr_scan *scan, bool progressive) {
    unstuffed_scan *copy = &workspace->scan.unstuffed;
    const ftr_status status = ftr_unstuff(copy, scan);
    if (status) return status;
    if (!progressive && !ftr_machine_load(&workspace->lanes.machine, scan)) return FTR_SUSPECT;
    if (progressive ? ftr_kernels->walk_progressive(&workspace->progressive, scan, copy)
                    : ftr_walk_in_lanes(&workspace->lanes, scan, copy))
        return FTR_OK;
    for (size_t i = 0; i < scan->component_count; i++) {
        if (has_odd_symbol(scan->components[i].dc, DC_CODES) ||
            has_odd_symbol(scan->components[i].ac, progressive ? PROGRESSIVE_AC_CODES : AC_CODES))
            return FTR_SUSPECT;
    }
    return FTR_DAMAGED_SCAN;
}

ftr_status ftr_jpeg_check(ftr_workspace *workspace, const ftr_jpeg *jpeg) {
    if (!jpeg->scan_count) return FTR_SUSPECT;
    ftr_status status =
        jpeg->progressive ? ftr_progressive_begin(&workspace->progressive, jpeg) : FTR_OK;
    for (size_t i = 0; !status && i < jpeg->scan_count; i++)
        status = check_scan(workspace, &jpeg->scans[i], jpeg->progressive);
    return ftr_workspace_done(workspace, status);
}

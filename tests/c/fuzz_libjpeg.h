/* libjpeg as the judge of what the core takes for sound. */
#ifndef FTR_TESTS_FUZZ_LIBJPEG_H
#define FTR_TESTS_FUZZ_LIBJPEG_H

#include "fuzz_pixels.h"

#include <jpeglib.h>

#include <jerror.h> /* which needs the other first */

enum { MOST_PIXELS = 1 << 19 };

static inline bool is_about_a_header(int code) {
    return code == JWRN_ADOBE_XFORM || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL;
}

static inline void complain(j_common_ptr decoder, int level) {
    const int code = decoder->err->msg_code;
    const bool harmless =
        code == JWRN_EXTRANEOUS_DATA || (decoder->client_data && is_about_a_header(code));
    if (level < 0 && !harmless) decoder->err->error_exit(decoder);
}

/* To RGB, or without `out` only to coefficients. An error or a warning of damage ends the program,
 * which the fuzzer reports. */
static inline void read_by_libjpeg(ftr_span file, uint8_t *out, bool allows_odd_headers) {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    decoder.err = jpeg_std_error(&errors);
    errors.emit_message = complain;
    jpeg_create_decompress(&decoder);
    decoder.client_data = allows_odd_headers ? &decoder : NULL;
    jpeg_mem_src(&decoder, file.data, file.size);
    jpeg_read_header(&decoder, TRUE);
    if (out) {
        decoder.out_color_space = JCS_RGB;
        jpeg_start_decompress(&decoder);
    } else {
        jpeg_read_coefficients(&decoder);
    }
    while (out && decoder.output_scanline < decoder.output_height) {
        uint8_t *row = out + (size_t)decoder.output_scanline * decoder.output_width * 3;
        jpeg_read_scanlines(&decoder, &row, 1);
    }
    jpeg_finish_decompress(&decoder);
    jpeg_destroy_decompress(&decoder);
}

/* The check's verdict, which must be that of every kernel set, and not laxer than libjpeg's. */
static inline ftr_status checked(ftr_span file, const ftr_jpeg *jpeg) {
    const ftr_status status = ftr_jpeg_check(used_workspace(), jpeg);
    ftr_workspace *fresh = fresh_workspace();
    CHECK(status == ftr_jpeg_check(fresh, jpeg));
    ftr_workspace_free(fresh);
    if (status == FTR_OK) read_by_libjpeg(file, NULL, true);
    return status;
}

#endif

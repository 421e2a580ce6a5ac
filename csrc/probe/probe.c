/* Recognises the format by its signature, and turns a walk's findings into a verdict. */
#include <string.h>

#include "probe/internal.h"

/* A file that ends inside the signature matches too, so that it is reported as cut. */
static bool has_signature(const uint8_t *data, size_t size, const char *signature, size_t length) {
    return size >= length ? memcmp(data, signature, length) == 0
                          : memcmp(data, signature, size) == 0;
}

ftr_image ftr_probe(const uint8_t *data, size_t size, ftr_jpeg *jpeg) {
    ftr_image image = {.verdict = FTR_IMAGE_SOUND, .format = FTR_FORMAT_OTHER, .orientation = 1};
    probe_findings findings = {NULL, NULL};
    if (size == 0) {
        findings.damage = "file is empty; copy or download it again";
    } else if (has_signature(data, size, "\xff\xd8\xff", 3)) {
        image.format = FTR_FORMAT_JPEG;
        findings = ftr_probe_jpeg(data, size, &image, jpeg);
    } else if (has_signature(data, size, "\x89PNG\r\n\x1a\n", 8)) {
        image.format = FTR_FORMAT_PNG;
        findings = ftr_probe_png(data, size, &image);
    } else {
        findings.foreign = "not a JPEG or PNG; convert it to one";
    }
    if (findings.foreign == NULL && size > INT32_MAX) {
        findings.foreign = "file is 2 GiB or more, too large for TensorFlow; shrink it";
    }

    if (findings.damage != NULL) {
        image.verdict = FTR_IMAGE_DAMAGED;
        image.reason = findings.damage;
    } else if (findings.foreign != NULL) {
        image.verdict = FTR_IMAGE_FOREIGN;
        image.reason = findings.foreign;
    }
    if (jpeg && (image.format != FTR_FORMAT_JPEG || image.verdict != FTR_IMAGE_SOUND)) {
        jpeg->scan_count = 0;
        jpeg->ordinary = false;
    }
    return image;
}

#include "fuzz_archive.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_listing(ftr_list_zip, (ftr_span){data, size});
    return 0;
}

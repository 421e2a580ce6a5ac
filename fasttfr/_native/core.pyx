# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: auto_pickle=False, annotation_typing=False, autotestdict=False
"""The one extension module: holds buffers, converts values, drops the GIL and raises."""

include "common.pxi"
include "checksum.pxi"
include "strings.pxi"
include "listing.pxi"
include "values.pxi"
include "encoder.pxi"
include "short_rows.pxi"
include "columns.pxi"
include "sink.pxi"
include "decoder.pxi"
include "scanner.pxi"
include "batch.pxi"
include "random_access.pxi"
include "packer.pxi"

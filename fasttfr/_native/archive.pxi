# Lists a tar or a zip without a Python object for each member.
cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fasttfr._native cimport csrc as c

import numpy as np

# Mirrors ftr_member.
MEMBER = np.dtype(
    {
        "names": ["offset", "packed_size", "size", "crc", "volume", "method", "kind", "dos_name"],
        "formats": ["i8", "i8", "i8", "u4", "i4", "u2", "u1", "?"],
        "itemsize": sizeof(c.ftr_member),
    }
)


@cython.final
@cython.internal
cdef class Fetcher:
    """Reads for C through a Python function, and keeps what that raises."""
    cdef object read, error


cdef int read_descriptor(void *context, int64_t offset, size_t size, uint8_t *out) noexcept nogil:
    return c.ftr_read_at((<int *>context)[0], offset, size, out)


cdef int read_fetcher(void *context, int64_t offset, size_t size, uint8_t *out) noexcept with gil:
    cdef Fetcher fetcher = <Fetcher>context
    cdef bytes data
    try:
        data = fetcher.read(offset, size)
        c.ftr_copy(out, span_of(data).data, min(<size_t>len(data), size))
        return 0
    except BaseException as error:
        fetcher.error = error
        return 1


cdef Strings strings_from(c.ftr_string_list *strings):
    cdef Strings result = Strings.__new__(Strings)
    offsets = np.concatenate([[0], array_of(&strings.ends, cnp.NPY_INT64, 8)])
    result.adopt(bytes_of(make_span(strings.bytes.data, strings.bytes.size)), offsets)
    return result


def list_archive(bint is_zip, source, int64_t start, int64_t size):
    """`source` is a descriptor, or a function that gives exactly `size` bytes from an offset.

    Returns the members, their names, the links' targets, any problem, and an offset: of the
    problem, or else of a tar's odd zeros.
    """
    cdef c.ftr_archive archive
    cdef c.ftr_listing listing
    cdef Fetcher fetcher = Fetcher()
    cdef Block members = Block()
    cdef int error, descriptor
    memset(&listing, 0, sizeof(listing))
    archive.start, archive.size, archive.poll = start, size, check_signals
    if callable(source):
        fetcher.read = source
        archive.read, archive.context = read_fetcher, <void *>fetcher
    else:
        descriptor = handle_of(source)
        archive.read, archive.context = read_descriptor, &descriptor
    try:
        with nogil:
            if is_zip:
                error = c.ftr_list_zip(&archive, &listing)
            else:
                error = c.ftr_list_tar(&archive, &listing)
        if error:
            raise fetcher.error or os_error(error)
        members.buffer, listing.members = listing.members, members.buffer
        return (
            np.frombuffer(members, MEMBER) if members.buffer.size else np.zeros(0, MEMBER),
            strings_from(&listing.names),
            strings_from(&listing.targets),
            None if listing.problem == NULL else listing.problem.decode(),
            listing.odd_zeros_at if listing.problem == NULL else listing.problem_at,
        )
    finally:
        c.ftr_listing_free(&listing)


def is_tar_header(bytes block not None):
    return len(block) >= c.FTR_TAR_BLOCK and c.ftr_is_tar_header(span_of(block).data)


def zip_data_offset(bytes header not None):
    """How far a member's bytes are from its local header; 0 if this is not one."""
    return len(header) >= c.FTR_ZIP_LOCAL_HEADER and c.ftr_zip_data_offset(span_of(header).data)

# Calls on files and folders, without the GIL.
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport strlen

from fasttfr._native cimport csrc as c


cdef Strings sorted_names(Block names, bint hidden):
    cdef Block spans = Block()
    cdef size_t count, size = 0, at = 0, work = 0
    cdef c.ftr_span name
    cdef c.ftr_span *entry
    cdef bint sorted_ok = True
    with nogil:
        while at < names.buffer.size and sorted_ok:
            name = make_span(names.buffer.data + at, strlen(<char *>names.buffer.data + at))
            at += name.size + 1
            count_work(&work, ITEM_WORK)
            if hidden or name.data[0] != c".":
                entry = <c.ftr_span *>c.ftr_buffer_extend(&spans.buffer, sizeof(c.ftr_span))
                sorted_ok = entry != NULL
                if sorted_ok:
                    entry[0] = name
                    size += name.size
        count = spans.buffer.size // sizeof(c.ftr_span)
        entry = <c.ftr_span *>spans.buffer.data
        sorted_ok = sorted_ok and c.ftr_sort_spans(entry, count, check_signals) == 0
    if not sorted_ok:
        raise MemoryError()
    cdef Strings result = new_strings(count, size)
    for at in range(count):
        result.append_parts(at, entry[at], make_span(NULL, 0))
        count_work(&work, ITEM_WORK)
    return result


def list_folder(bytes path, bint hidden):
    """The sorted names of the files and of the folders in path, with dot names if hidden."""
    cdef Block files = Block(), folders = Block()
    cdef const char *text = path
    cdef int error
    with nogil:
        error = c.ftr_list_folder(text, &files.buffer, &folders.buffer, check_signals)
    if error:
        raise os_error(error, fsdecode(path))
    return sorted_names(files, hidden), sorted_names(folders, hidden)


def start_writeback(int descriptor):
    cdef int handle = handle_of(descriptor)
    with nogil:
        c.ftr_start_writeback(handle)


def read_up_to(int descriptor, int64_t offset, size_t size):
    """As os.pread, which Windows lacks, but fewer bytes mean the end of the file."""
    data = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t *out = <uint8_t *>PyBytes_AS_STRING(data)
    cdef int error, handle = handle_of(descriptor)
    cdef size_t got
    with nogil:
        error = c.ftr_read_up_to(handle, offset, size, out, &got)
    if error:
        raise os_error(error)
    return data if got == size else data[:got]

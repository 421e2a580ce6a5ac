# The native half of Dataset, so that ds[i] runs no Python code.
cimport cython
from cpython.number cimport PyNumber_AsSsize_t
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint64_t

from fasttfr._native cimport csrc as c

from fasttfr._errors import CorruptRecordError

cdef enum:
    SMALL_RECORD = 4096
    MOST_GATHERED = 256


@cython.final
@cython.no_gc
cdef class Descriptor:
    """Closes its file when the last reader lets go of it."""
    cdef readonly int fd
    cdef int handle
    cdef object close  # kept, since the modules may be gone by then

    def __cinit__(self, int fd):
        self.fd, self.close = fd, os.close
        self.handle = handle_of(fd)

    def __dealloc__(self):
        if self.close is not None:
            self.close(self.fd)


@cython.final
@cython.freelist(4)
@cython.no_gc
@cython.internal
cdef class Place:
    cdef str path
    cdef Py_ssize_t index

    def __call__(self):
        return f"{self.path}: record {self.index}"


cdef str misfit(c.ftr_status status, uint64_t length, uint64_t size):
    """Why the `size` bytes at a record's offset are not that record."""
    if length and length + c.FTR_FRAME_OVERHEAD != size:
        return "the file has changed since it was indexed; delete its .idx file"
    return damage(status, length, 0) + REPAIR


cdef class RandomAccess:
    """The subclass's _open(file) gives a Descriptor, or a function (start, end) -> bytes.

    Its `_transform` is looked up whenever a file is opened, and not by _load: unpickling sets
    attributes last, since they may refer to the dataset itself.
    """
    cdef readonly list _open_files
    cdef readonly tuple _record_offsets
    cdef list paths, amenders
    cdef cnp.ndarray firsts
    cdef Decoder decoder
    cdef object transform
    cdef Py_ssize_t count

    def _load(self, paths, offsets, decoder, amenders):
        """`offsets` holds, for each file, where each record starts and the last one ends.

        `amenders` holds, for each file, None or a function (payload, place) -> payload.
        """
        self.amenders = list(amenders)
        self.paths, self._open_files = list(paths), [None] * len(paths)
        self.firsts = np.cumsum([0] + [len(bounds) - 1 for bounds in offsets], dtype=np.int64)
        self._record_offsets = tuple([np.require(each, np.int64, ["C", "A"]) for each in offsets])
        self.decoder, self.count = decoder, self.firsts[len(paths)]

    def __len__(self):
        return self.count

    def __getitem__(self, key):
        cdef Py_ssize_t index, file = 0, last, middle
        try:
            index = key if type(key) is int else PyNumber_AsSsize_t(key, IndexError)
        except OverflowError:
            index = self.count
        except TypeError:
            raise TypeError(
                f"a dataset's index is one integer, got {describe(key)}; read several in a loop"
            ) from None
        if index < 0:
            index += self.count
        if not 0 <= index < self.count:
            raise IndexError(f"index {key} is outside this dataset of {self.count} records")
        cdef const int64_t *firsts = int64_data(self.firsts)
        last = len(self.paths) - 1
        while file < last:
            middle = (file + last + 1) // 2
            if firsts[middle] <= index:
                file = middle
            else:
                last = middle - 1
        cdef const int64_t *bounds = int64_data(<cnp.ndarray>self._record_offsets[file])
        bounds += index - firsts[file]
        cdef int64_t offset = bounds[0]
        cdef size_t size = bounds[1] - offset
        cdef Place place = Place.__new__(Place)
        place.path, place.index = self.paths[file], index - firsts[file]

        source = self._open_files[file]
        if source is None:
            self.transform = self._transform
            source = self._open(file)
        cdef uint8_t[SMALL_RECORD] small
        cdef uint8_t *data = small
        cdef Descriptor descriptor
        cdef size_t got
        cdef int error
        if type(source) is Descriptor:
            descriptor = <Descriptor>source
            if size > SMALL_RECORD:
                owner = PyBytes_FromStringAndSize(NULL, size)
                data = <uint8_t *>PyBytes_AS_STRING(owner)
            with nogil:
                error = c.ftr_read_up_to(descriptor.handle, offset, size, data, &got)
            if error:
                raise os_error(error, place.path)
        else:
            owner = bytes(source(offset, offset + size))
            data, got = <uint8_t *>PyBytes_AS_STRING(owner), len(owner)

        cdef uint64_t length
        cdef c.ftr_status status = c.ftr_frame_check(make_span(data, got), UINT64_MAX, &length)
        if status != c.FTR_OK or length + c.FTR_FRAME_OVERHEAD != size:
            raise CorruptRecordError(place.path, place.index, offset, misfit(status, length, size))
        cdef c.ftr_span payload = make_span(data + c.FTR_FRAME_HEADER, length)
        if self.amenders[file] is not None:
            owner = self.amenders[file](bytes_of(payload), place)
            payload = span_of(<bytes?>owner)
        row = self.decoder.decode_span(payload, place, False)
        return row if self.transform is None else self.transform(row)

    def _gather(self, list files not None, list numbers not None):
        """The stored payloads of records of local files, each given by its file and its number
        there. All are read and checked in one turn without the GIL. It may give only the first
        ones, and raises only for the very first."""
        cdef int handles[MOST_GATHERED]
        cdef int64_t offsets[MOST_GATHERED]
        cdef size_t sizes[MOST_GATHERED]
        cdef uint8_t *copies[MOST_GATHERED]
        cdef size_t i, got, largest = 0, done = 0
        cdef size_t count = min(len(files), len(numbers), <Py_ssize_t>MOST_GATHERED)
        cdef Py_ssize_t file, number
        cdef cnp.ndarray bounds
        cdef Descriptor descriptor
        payloads, held = [], []
        for i in range(count):
            file, number = files[i], numbers[i]
            if not 0 <= file < len(self.paths):
                raise IndexError(f"there is no file {file}")
            bounds = self._record_offsets[file]
            if not 0 <= number < len(bounds) - 1:
                raise IndexError(f"{self.paths[file]} has no record {number}")
            try:
                descriptor = self._open_files[file] or self._open(file)
            except Exception:
                if not i:
                    raise
                count = i
                break
            held.append(descriptor)
            handles[i], offsets[i] = descriptor.handle, int64_data(bounds)[number]
            sizes[i] = max(int64_data(bounds)[number + 1] - offsets[i], c.FTR_FRAME_OVERHEAD)
            largest = max(largest, sizes[i])
            payloads.append(PyBytes_FromStringAndSize(NULL, sizes[i] - c.FTR_FRAME_OVERHEAD))
            copies[i] = <uint8_t *>PyBytes_AS_STRING(payloads[i])
        scratch = PyBytes_FromStringAndSize(NULL, largest)
        cdef uint8_t *frame = <uint8_t *>PyBytes_AS_STRING(scratch)
        cdef uint64_t length = 0
        cdef c.ftr_status status = c.FTR_OK
        cdef int error = 0
        with nogil:
            while done < count:
                error = c.ftr_read_up_to(handles[done], offsets[done], sizes[done], frame, &got)
                if error:
                    break
                status = c.ftr_frame_check(make_span(frame, got), UINT64_MAX, &length)
                if status != c.FTR_OK or length + c.FTR_FRAME_OVERHEAD != sizes[done]:
                    break
                c.ftr_copy(copies[done], frame + c.FTR_FRAME_HEADER, length)
                done += 1
        if done or not count:
            return payloads[:done]
        path = self.paths[files[0]]
        if error:
            raise os_error(error, path)
        raise CorruptRecordError(path, numbers[0], offsets[0], misfit(status, length, sizes[0]))

# Reads the records of one stream, checks them, and finds its way past damage.
cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport SIZE_MAX, uint8_t, uint32_t, uint64_t
from libc.string cimport memmove

from fasttfr._native cimport csrc as c

from fasttfr._errors import CorruptRecordError, StreamDamage

cdef enum:
    READ_SIZE = 256 << 10
    MOST_SCANNED = 4096
    MOST_ROWS = 64  # handed out at a time
    LONGEST_PASS = 8 << 20  # bytes, before signals get a chance

cdef str REPAIR = "; copy the file again, or save its good records with `fasttfr repair`"


cdef str damage(c.ftr_status status, uint64_t length, uint64_t limit):
    if status == c.FTR_TOO_LARGE:
        return (
            f"its length of {length:,} bytes is past the limit of {limit:,}; "
            "if that is right, use a Reader with a larger max_record_size"
        )
    if status == c.FTR_CUT:
        return "the file ends inside this record"
    return f"its {'length' if status == c.FTR_BAD_LENGTH else 'payload'} fails the checksum"


def framed(list payloads not None):
    """These payloads as a file holds them."""
    cdef Block out = Block()
    cdef c.ftr_span span
    for payload in payloads:
        span = span_of(<bytes?>payload)
        check_memory(c.ftr_frame_append(&out.buffer, span.data, span.size))
    return memoryview(out)


@cython.final
cdef class Scanner:
    """For one thread. Each reading method returns nothing only at the end.

    With `on_skip`, damage goes to on_skip(start, end, reason) instead of being raised.
    `first_problem` explains a bad first header. At most `count` records are read.
    """
    cdef object stream, on_skip, stream_damage
    cdef str first_problem
    cdef readonly str path
    cdef readonly size_t index  # of the next record to hand out
    cdef readonly uint32_t crc  # of all the good records read
    cdef int fd
    cdef public size_t read_size
    cdef size_t remaining
    cdef uint64_t limit
    cdef bint ended
    # buffer[start:end] is read but not scanned, and begins at `offset` in the stream.
    cdef bytearray buffer
    cdef char *base
    cdef size_t start, end, capacity
    cdef readonly uint64_t offset
    # payloads[next:scanned] are good and not handed out; those before `parsed` are in `parser`.
    cdef c.ftr_span payloads[MOST_SCANNED]
    cdef size_t feature_ends[MOST_SCANNED + 1]
    cdef size_t next, scanned, parsed
    cdef Parser parser

    def __init__(
        self, stream, path, limit, on_skip=None, first_problem=None, index=0, offset=0, count=None
    ):
        self.stream, self.path, self.limit, self.on_skip = stream, path, limit, on_skip
        self.first_problem, self.index, self.offset = first_problem, index, offset
        self.remaining = SIZE_MAX if count is None else count
        self.buffer, self.parser, self.fd = bytearray(), Parser(), -1
        self.read_size = READ_SIZE
        self.base = PyByteArray_AS_STRING(self.buffer)

    def read_directly(self, int descriptor):
        """From the stream's own seekable file, without the GIL."""
        self.fd = handle_of(descriptor)

    def place(self):
        return f"{self.path}: record {self.index}"

    cdef inline c.ftr_span unread(self) noexcept nogil:
        return make_span(self.base + self.start, self.end - self.start)

    cdef inline void discard(self, size_t size) noexcept nogil:
        self.start += size
        self.offset += size

    cdef size_t prepare_read(self, uint64_t wanted) noexcept nogil:
        """Returns how much to read. It grows with the data, never with what a header claims."""
        cdef size_t kept = self.end - self.start
        if self.start:
            memmove(self.base, self.unread().data, kept)
            self.start, self.end = 0, kept
        if kept >= self.read_size // 16 and wanted > kept:
            # Stop just after the next header: large records then never have to be moved.
            return min(wanted - kept + c.FTR_FRAME_HEADER, max(kept // 8, self.read_size))
        if self.read_size // 8 <= wanted <= self.read_size and wanted > kept:
            return wanted - kept + c.FTR_FRAME_HEADER
        return self.read_size

    cdef Py_ssize_t read_file(self, size_t size) noexcept nogil:
        """After prepare_read. Returns the count, or minus errno."""
        cdef size_t got
        cdef uint8_t *out = <uint8_t *>self.base + self.end
        cdef int error = c.ftr_read_up_to(self.fd, self.offset + self.end, size, out, &got)
        return -error if error else <Py_ssize_t>got

    cdef read_stream(self, size_t size):
        cdef Py_ssize_t got
        if self.fd >= 0:
            with nogil:
                got = self.read_file(size)
            if got < 0:
                raise os_error(-got, self.path)
            return got
        with memoryview(self.buffer) as whole, whole[self.end:self.end + size] as room:
            return self.stream.readinto(room)

    cdef bint read_more(self, uint64_t wanted) except -1:
        if self.ended:
            return False
        PyErr_CheckSignals()
        cdef size_t size = self.prepare_read(wanted)
        if self.capacity < self.end + size:
            PyByteArray_Resize(self.buffer, self.end + size)
            self.base, self.capacity = PyByteArray_AS_STRING(self.buffer), self.end + size
        try:
            got = self.read_stream(size)
        except StreamDamage as problem:
            got, self.stream_damage = 0, str(problem)
        if got is None or not 0 <= got <= size:
            raise OSError(f"{self.path}: readinto() returned {got!r}; pass a blocking binary file")
        self.end += got
        self.ended = not got
        return not self.ended

    cdef int check_next(self, uint64_t *length) except -1:
        """Reads until the next record is whole, and returns its status."""
        cdef c.ftr_status status
        while True:
            status = c.ftr_frame_check(self.unread(), self.limit, length)
            if status != c.FTR_CUT or not self.read_more(length[0] + c.FTR_FRAME_OVERHEAD):
                return status

    cdef bint is_boundary(self, size_t at) except -1:
        cdef uint64_t length
        while self.end - self.start < at + c.FTR_FRAME_HEADER and self.read_more(0):
            pass
        if self.end - self.start < at + c.FTR_FRAME_HEADER:
            return self.end - self.start == at
        return c.ftr_frame_length(self.unread().data + at, &length)

    cdef int pass_damage(self, c.ftr_status status, uint64_t length) except -1:
        # A length that leads to another header is trusted, since a payload may hold records.
        cdef c.ftr_span searched
        cdef uint64_t size = min(length, <uint64_t>1 << 62) + c.FTR_FRAME_OVERHEAD
        if status == c.FTR_TOO_LARGE or (status == c.FTR_BAD_PAYLOAD and self.is_boundary(size)):
            while size > self.end - self.start:
                size -= self.end - self.start
                self.discard(self.end - self.start)
                if not self.read_more(0):
                    return 0
            self.discard(size)
            return 0
        while self.end > self.start:
            PyErr_CheckSignals()
            self.discard(1)
            searched = make_span(self.unread().data, min(self.unread().size, <size_t>LONGEST_PASS))
            self.discard(c.ftr_frame_find_header(searched))
            if self.check_next(&length) == c.FTR_OK:
                break
        return 0

    cdef int meet_damage(self, c.ftr_status status, uint64_t length) except -1:
        cdef uint64_t start = self.offset
        problem = damage(status, length, self.limit)
        advice = "" if status == c.FTR_TOO_LARGE else REPAIR
        if status == c.FTR_CUT and self.stream_damage is not None:
            problem = self.stream_damage
        elif status == c.FTR_BAD_LENGTH and not start and self.first_problem is not None:
            problem, advice = self.first_problem, ""
        elif status == c.FTR_CUT and not start and self.end < c.FTR_FRAME_HEADER:
            problem, advice = "this is not a TFRecord file, or it is cut in its first header", ""
        if self.on_skip is None:
            raise CorruptRecordError(self.path, self.index, start, problem + advice)
        self.pass_damage(status, length)
        self.index += 1
        if self.stream_damage is not None and self.start == self.end:
            problem, self.stream_damage = self.stream_damage, None
            self.on_skip(start, None, problem)
        else:
            self.on_skip(start, self.offset, problem)
        return 0

    cdef size_t scan(self, size_t most) noexcept nogil:
        """Replaces the payloads by the good ones at the front of the buffer."""
        cdef c.ftr_span data = self.unread(), last
        most = min(most, self.remaining, <size_t>MOST_SCANNED)
        self.next = self.parsed = 0
        self.scanned = c.ftr_frame_scan(data, self.limit, self.payloads, most)
        if self.scanned:
            self.crc = c.ftr_frame_extend_crc(self.crc, self.payloads, self.scanned)
            last = self.payloads[self.scanned - 1]
            self.discard(last.data + last.size + 4 - data.data)
            self.remaining -= self.scanned
        return self.scanned

    cdef Py_ssize_t ready(self) except -1:
        """The number of good payloads waiting, after reading more if there were none."""
        cdef c.ftr_status status
        cdef uint64_t length
        while self.next == self.scanned and self.remaining:
            if self.end - self.start >= c.FTR_FRAME_OVERHEAD:
                with nogil:
                    self.scan(SIZE_MAX)
                if self.scanned:
                    break
            status = c.ftr_frame_check(self.unread(), self.limit, &length)
            if status == c.FTR_CUT and self.read_more(length + c.FTR_FRAME_OVERHEAD):
                continue
            if self.start == self.end and self.stream_damage is None:
                break
            self.meet_damage(status, length)
        return self.scanned - self.next

    cdef inline void advance(self, size_t count) noexcept nogil:
        self.next += count
        self.index += count

    def records(self):
        cdef size_t i, count = min(self.ready(), <Py_ssize_t>MOST_ROWS)
        cdef const c.ftr_span *payloads = self.payloads + self.next
        cdef uint8_t *copies[MOST_ROWS]
        if not count or payloads[count - 1].data - payloads[0].data < READ_SIZE:
            records = [bytes_of(payloads[i]) for i in range(count)]
        else:
            records = [PyBytes_FromStringAndSize(NULL, payloads[i].size) for i in range(count)]
            for i in range(count):
                copies[i] = <uint8_t *>PyBytes_AS_STRING(records[i])
            with nogil:
                for i in range(count):
                    c.ftr_copy(copies[i], payloads[i].data, payloads[i].size)
        self.advance(count)
        return records

    def frames(self):
        """Some more records with their framing, as they follow one another in the stream."""
        cdef size_t count = self.ready()
        if not count:
            return b""
        cdef const uint8_t *start = self.payloads[self.next].data - c.FTR_FRAME_HEADER
        cdef c.ftr_span last = self.payloads[self.scanned - 1]
        self.advance(count)
        return copy_of(make_span(start, last.data + last.size + 4 - start))

    cdef size_t ready_directly(self, size_t most) noexcept nogil:
        """As ready(), for a file that is read directly. It leaves anything unusual to that."""
        cdef uint64_t length
        cdef size_t size
        cdef Py_ssize_t got
        while self.next == self.scanned and self.remaining and not self.scan(most):
            if self.ended or c.ftr_frame_check(self.unread(), self.limit, &length) != c.FTR_CUT:
                break
            size = self.prepare_read(length + c.FTR_FRAME_OVERHEAD)
            size = min(size, self.capacity - self.end)
            got = self.read_file(size) if size else 0
            if got <= 0:
                break
            self.end += got
        return self.scanned - self.next

    cdef size_t pass_over(self, size_t most) noexcept nogil:
        cdef uint64_t stop = self.offset + LONGEST_PASS
        cdef size_t passed = 0
        while passed < most and self.offset < stop and self.ready_directly(most - passed):
            passed += self.scanned
            self.advance(self.scanned)
        return passed

    def skip(self, size_t most=SIZE_MAX):
        """Checks and passes over records, and returns how many."""
        cdef size_t count = 0
        if self.fd >= 0 and self.next == self.scanned:
            with nogil:
                count = self.pass_over(most)
        if not count:
            count = min(<size_t>self.ready(), most)
            self.advance(count)
        return count

    cdef void parse_waiting(self) noexcept nogil:
        c.ftr_parser_clear(&self.parser.raw)
        self.parsed = self.next
        self.feature_ends[self.parsed] = 0
        while self.parsed < self.scanned:
            if c.ftr_parse(&self.parser.raw, self.payloads[self.parsed], False) != c.FTR_OK:
                break
            self.parsed += 1
            self.feature_ends[self.parsed] = self.parser.feature_count()

    def rows(self, Decoder decoder not None):
        """Some more rows, to be used up before the next call; None at the end."""
        if not self.ready():
            return None
        if self.parsed <= self.next:
            with nogil:
                self.parse_waiting()
            if self.parsed == self.next:  # a SequenceExample without a context, or an error
                row = decoder.decode_span(self.payloads[self.next], self.place, False)
                self.advance(1)
                return iter([row])
        cdef Rows rows = Rows.__new__(Rows)
        rows.scanner, rows.decoder, rows.place = self, decoder, self.place
        rows.left = min(self.parsed - self.next, <size_t>MOST_ROWS)
        return rows


@cython.final
@cython.internal
cdef class Rows:
    """Makes each dict only when it is asked for, so that it reuses the last one's memory."""
    cdef Scanner scanner
    cdef Decoder decoder
    cdef object place
    cdef size_t left

    def __iter__(self):
        return self

    def __next__(self):
        cdef Scanner scanner = self.scanner
        if not self.left or scanner.next >= scanner.parsed:
            raise StopIteration
        cdef const size_t *ends = scanner.feature_ends + scanner.next
        if scanner.parser.raw.passed_over_lists and self.decoder.gives_lists:
            row = self.decoder.decode_span(scanner.payloads[scanner.next], self.place, False)
        else:
            row = self.decoder.row(
                scanner.parser, ends[0], ends[1], scanner.payloads + scanner.next, self.place
            )
        scanner.advance(1)
        self.left -= 1
        return row

# The native half of the writers, so that write() runs no Python code.
from cpython.ref cimport PyObject
from cpython.pythread cimport PyThread_get_thread_ident

from fasttfr._native cimport csrc as c

from collections.abc import Mapping

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject *)

cdef enum:
    DRAIN_FROM = 256 << 10  # larger writes fall out of the cache
    WAIT_MICROSECONDS = 50
    PATIENCE = 100  # waits, after which a thread goes before the others


cdef class Sink:
    """Collects whole records and hands them to the subclass's _emit, in order.

    Threads take turns. Once _emit has failed, nothing more is accepted. The subclass's _publish
    and _discard end the writing. They are called from here because no signal handler runs
    between two lines of compiled code, so that no interrupt can skip them both.
    """
    cdef readonly Encoder _encoder
    cdef readonly object _failure
    cdef readonly bint _closed
    cdef readonly bint _opaque  # some records were not Examples that we encoded
    cdef Block block
    cdef ShortRows short_rows
    cdef InterruptHold interrupts
    cdef unsigned long owner  # the thread inside, or 0; the GIL guards it
    cdef size_t overdue  # threads that have run out of patience
    cdef bint inherited

    def __cinit__(self):
        self._closed, self.short_rows = True, ShortRows()

    def _open(self, schema):
        self.interrupts = InterruptHold()
        self._encoder, self.block, self._closed = Encoder(schema, True), Block(), False

    cdef inline int take_turn(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if self.owner or self.overdue:
            if self.owner == thread:
                raise RuntimeError("a writer cannot be used from inside one of its own calls")
            self.wait_for_turn()
        self.owner = thread
        return 0

    cdef void wait_for_turn(self) noexcept:
        # A busy thread drops the GIL only during its turns, so it must be made to give way.
        cdef size_t waits = 0
        while self.owner or (self.overdue and waits < PATIENCE):
            waits += 1
            if waits == PATIENCE:
                self.overdue += 1
            with nogil:
                c.ftr_sleep(WAIT_MICROSECONDS)
        if waits >= PATIENCE:
            self.overdue -= 1

    def _disown(self):
        """In a forked child: the buffer and the file stay the parent's."""
        self.inherited = not self._closed
        self._closed, self.owner, self.overdue = True, 0, 0

    cdef inline int check_open(self) except -1:
        if self._closed:
            if self.inherited:
                raise ValueError(
                    "this writer belongs to the parent process; open one in each process, "
                    "each with a file of its own"
                )
            raise ValueError("this writer is closed; open a new one")
        if self._failure is not None:
            raise OSError(
                f"an earlier write failed ({self._failure!r}), so this writer takes no more"
            ) from self._failure
        return 0

    cdef int drain(self) except -1:
        try:
            self.interrupts.hold()
            self.emit_block()
        finally:
            self.interrupts.release()
        return 0

    cdef int emit_block(self) except -1:
        try:
            self._emit(memoryview(self.block))
        except BaseException as failure:
            self._failure, self.block = failure, Block()
            raise
        if Py_REFCNT(<PyObject *>self.block) == 1:
            c.ftr_buffer_reset(&self.block.buffer)
        else:
            self.block = Block()  # the receiver kept a view of the last one
        return 0

    cdef int append_other(self, record) except -1:
        if isinstance(record, Mapping):
            return self._encoder.append(&self.block.buffer, dict(record), c.FTR_AS_RECORD)
        if not isinstance(record, (bytes, bytearray, memoryview)):
            if not hasattr(record, "SerializeToString"):
                raise self._encoder.refusal(
                    f"expected a dict, bytes or a protobuf message, got {describe(record)}; "
                    "write rows one by one, or columns with write_batch"
                )
            record = record.SerializeToString(deterministic=True)
        elif isinstance(record, memoryview) and not record.c_contiguous:
            record = record.tobytes()
        cdef PinnedBuffer pinned = PinnedBuffer(record)
        cdef c.ftr_status status
        if pinned.span.size < NOGIL_FROM:
            status = c.ftr_frame_append(&self.block.buffer, pinned.span.data, pinned.span.size)
        else:
            with nogil:
                status = c.ftr_frame_append(&self.block.buffer, pinned.span.data, pinned.span.size)
        check_memory(status)
        self._encoder.rows += 1
        self._opaque = True
        return 0

    def write(self, record):
        """Write one record: a dict of features, serialized bytes or a protobuf message.

        Example::

            with fasttfr.Writer("one.tfrecord") as writer:
                writer.write({"name": "Ada", "likes": [3, 7]})
        """
        self.take_turn()
        try:
            self.check_open()
            if type(record) is not dict:
                self.append_other(record)
            elif self.short_rows.append(&self.block.buffer, <dict>record):
                self._encoder.rows += 1
            else:
                self._encoder.append(&self.block.buffer, <dict>record, c.FTR_AS_RECORD)
                self.short_rows.learn(self._encoder, <dict>record)
            if self.block.buffer.size >= DRAIN_FROM:
                self.drain()
        finally:
            self.owner = 0

    cdef int append_batch(self, ColumnBatch batch) except -1:
        cdef size_t row = 0
        cdef c.ftr_status status = c.FTR_OK
        cdef c.ftr_buffer *out
        batch.accept()  # now, since an interrupt can end the loop with some of the rows written
        while row < batch.rows:
            out = &self.block.buffer
            with nogil:
                status = c.ftr_append_rows(
                    out, batch.raw, batch.width, batch.features, &row, batch.rows, DRAIN_FROM
                )
            if status != c.FTR_OK:
                self._failure = MemoryError()
                raise self._failure
            if out.size >= DRAIN_FROM:
                self.drain()
        return 0

    def _write_columns(self, dict columns not None, size_t rows):
        self.take_turn()
        try:
            self.check_open()
            self.append_batch(ColumnBatch(self._encoder, columns, rows, True))
        finally:
            self.owner = 0

    def _write_sequence(self, dict context not None, list lists not None):
        self.take_turn()
        try:
            self.check_open()
            append_sequence(self._encoder, &self.block.buffer, context, lists)
            self._opaque = True
            if self.block.buffer.size >= DRAIN_FROM:
                self.drain()
        finally:
            self.owner = 0

    def _flush(self, then):
        """Hands over what is buffered, and calls `then` before another thread can write."""
        self.take_turn()
        try:
            self.check_open()
            self.interrupts.hold()
            if self.block.buffer.size:
                self.emit_block()
            then()
        finally:
            self.owner = 0
            self.interrupts.release()

    def _stop(self):
        """Closes the sink. Returns the buffered records, or None if it was closed already."""
        self.take_turn()
        self.owner = 0
        if self._closed:
            return None
        self._closed = True
        block, self.block = self.block, None
        return memoryview(block)

    def close(self):
        """Finish writing and publish the result. A second call does nothing."""
        rest = self._stop()
        if rest is None:
            return
        try:
            self.interrupts.hold()
            if self._failure is not None:
                raise OSError(
                    f"nothing more was published, because a write failed: {self._failure!r}"
                ) from self._failure
            self._emit(rest)
            self._publish()
        except BaseException:
            self.discard()
            raise
        finally:
            self.interrupts.release()

    def abort(self):
        """Stop, and drop whatever is not published. An older file stays as it was."""
        if self._stop() is not None:
            self.discard()

    cdef int discard(self) except -1:
        try:
            self._discard()
        except BaseException:
            self._discard()  # an interrupt must not leave the files, or their lock, behind
            raise
        return 0

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if kind is None:
            self.close()
        else:
            self.abort()

# Millions of byte strings without a Python object each, and their seeded order.
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from fasttfr._native cimport csrc as c

from itertools import accumulate

import numpy as np


def permutation(Py_ssize_t count, uint64_t seed):
    """A shuffle of range(count) that is the same on every machine and NumPy version."""
    order = np.empty(max(count, 0), np.int64)
    cdef int64_t *items = int64_data(order)
    cdef uint64_t state = c.ftr_scramble(seed)
    cdef Py_ssize_t i, j
    cdef size_t work = 0
    with nogil:
        for i in range(count):
            items[i] = i
            count_work(&work, 8)
        for i in range(count - 1, 0, -1):
            j = c.ftr_random(&state) % <uint64_t>(i + 1)
            items[i], items[j] = items[j], items[i]
            count_work(&work, 8)
    return order


cdef inline bint precedes(c.ftr_span a, c.ftr_span b) noexcept nogil:
    cdef int order = memcmp(a.data, b.data, min(a.size, b.size))
    return order < 0 or (order == 0 and a.size < b.size)


cdef inline c.ftr_span folder_of(c.ftr_span path) noexcept nogil:
    while path.size:
        path.size -= 1
        if path.data[path.size] == c"/":
            break
    return path


cdef inline bint is_directly_in(c.ftr_span path, c.ftr_span folder) noexcept nogil:
    cdef size_t start = folder.size + 1 if folder.size else 0
    return (
        path.size >= start
        and (not start or path.data[folder.size] == c"/")
        and memcmp(path.data, folder.data, folder.size) == 0
        and memchr(path.data + start, c"/", path.size - start) == NULL
    )


cdef inline bint has_suffix(c.ftr_span text, c.ftr_span suffix, bint any_case) noexcept nogil:
    cdef size_t i
    cdef uint8_t letter
    if text.size < suffix.size:
        return False
    for i in range(suffix.size):
        letter = text.data[text.size - suffix.size + i]
        if any_case and c"A" <= letter <= c"Z":
            letter += 32
        if letter != suffix.data[i]:
            return False
    return True


cdef bint rises_within(offsets, int64_t size) except -1:
    cdef const int64_t *items = int64_data(offsets)
    cdef int64_t last = 0
    cdef Py_ssize_t i
    for i in range(len(offsets)):
        if items[i] < last:
            return False
        last = items[i]
    return last <= size


cdef Strings new_strings(Py_ssize_t count, size_t size):
    """For the caller to fill, through append_parts."""
    cdef Strings strings = Strings.__new__(Strings)
    strings.adopt(PyBytes_FromStringAndSize(NULL, size), np.zeros(count + 1, np.int64))
    return strings


@cython.final
cdef class Strings:
    """An immutable list of byte strings: item i is data[offsets[i]:offsets[i + 1]]."""
    cdef readonly object data, offsets
    cdef PinnedBuffer pinned
    cdef c.ftr_strings raw
    cdef Py_ssize_t count

    def __init__(self, data, offsets):
        offsets = np.array(offsets, np.int64).reshape(-1)
        if not len(offsets) or not rises_within(offsets, PinnedBuffer(data).span.size):
            raise ValueError("string offsets must rise and stay within their data")
        self.adopt(data, offsets)

    cdef adopt(self, data, offsets):
        self.data, self.offsets, self.pinned = data, offsets, PinnedBuffer(data)
        self.raw.data = self.pinned.span.data
        self.raw.offsets = int64_data(offsets)
        self.count = len(offsets) - 1

    cdef inline c.ftr_span item(self, Py_ssize_t i) noexcept nogil:
        return make_span(
            self.raw.data + self.raw.offsets[i], self.raw.offsets[i + 1] - self.raw.offsets[i]
        )

    cdef inline void append_parts(self, Py_ssize_t i, c.ftr_span a, c.ftr_span b) noexcept nogil:
        cdef uint8_t *start = <uint8_t *>self.raw.data + self.raw.offsets[i]
        c.ftr_copy(c.ftr_copy(start, a.data, a.size), b.data, b.size)
        (<int64_t *>self.raw.offsets)[i + 1] = self.raw.offsets[i] + a.size + b.size

    @staticmethod
    def of(items):
        ends = np.fromiter(accumulate(map(len, items), initial=0), np.int64, len(items) + 1)
        return Strings(b"".join(items), ends)

    @staticmethod
    def join(parts):
        """Chains (prefix, strings) pairs, putting each prefix before each of its strings."""
        cdef Strings part, joined
        cdef Py_ssize_t i, count = 0
        cdef size_t size = 0, work = 0
        cdef c.ftr_span start
        for prefix, part in parts:
            count += part.count
            size += part.count * len(prefix) + part.raw.offsets[part.count] - part.raw.offsets[0]
        joined = new_strings(count, size)
        count = 0
        for prefix, part in parts:
            start = span_of(prefix)
            for i in range(part.count):
                joined.append_parts(count + i, start, part.item(i))
                count_work(&work, ITEM_WORK + part.item(i).size)
            count += part.count
        return joined

    def __reduce__(self):
        return Strings, (self.data, self.offsets)

    def __len__(self):
        return self.count

    def __getitem__(self, Py_ssize_t i):
        if not 0 <= i < self.count:
            raise IndexError(i)
        return bytes_of(self.item(i))

    def __iter__(self):
        cdef Py_ssize_t i
        cdef size_t work = 0
        for i in range(self.count):
            count_work(&work, ITEM_WORK)
            yield bytes_of(self.item(i))

    def take(self, indices):
        indices = np.array(indices, np.int64).reshape(-1)
        cdef const int64_t *chosen = int64_data(indices)
        cdef Py_ssize_t i, count = len(indices)
        cdef size_t size = 0, work = 0
        for i in range(count):
            count_work(&work, ITEM_WORK)
            if not 0 <= chosen[i] < self.count:
                raise IndexError(chosen[i])
            size += self.item(chosen[i]).size
        cdef Strings taken = new_strings(count, size)
        with nogil:
            for i in range(count):
                taken.append_parts(i, self.item(chosen[i]), make_span(NULL, 0))
                count_work(&work, ITEM_WORK + taken.item(i).size // 8)
        return taken

    def is_sorted(self):
        cdef Py_ssize_t i
        cdef size_t work = 0
        for i in range(1, self.count):
            count_work(&work, ITEM_WORK)
            if not precedes(self.item(i - 1), self.item(i)):
                return False
        return True

    def order(self):
        """The items' indexes in sorted order, with equal ones as they come. None may hold a NUL."""
        if self.is_sorted():
            return np.arange(self.count)
        cdef cnp.ndarray spans = np.empty((self.count, 2), np.int64)
        cdef c.ftr_span *items = <c.ftr_span *>cnp.PyArray_DATA(spans)
        cdef Py_ssize_t i
        cdef int error
        with nogil:
            for i in range(self.count):
                items[i] = self.item(i)
            error = c.ftr_sort_spans(items, self.count, check_signals)
        if error:
            raise MemoryError()
        # An item is known by where it starts, but an empty one starts where the next does.
        order = np.searchsorted(self.offsets, spans[:, 0] - <Py_ssize_t>self.raw.data, "right") - 1
        empty = np.flatnonzero(np.diff(self.offsets) == 0)
        order[: len(empty)] = empty
        return order

    def repeats(self):
        """Which items equal the one after them."""
        cdef cnp.ndarray mask = np.zeros(self.count, bool)
        cdef uint8_t *found = <uint8_t *>cnp.PyArray_DATA(mask)
        cdef Py_ssize_t i
        cdef size_t work = 0
        for i in range(1, self.count):
            count_work(&work, ITEM_WORK)
            found[i - 1] = c.ftr_same_bytes(self.item(i - 1), self.item(i))
        return mask

    def tails(self, Py_ssize_t skipped):
        """Each item without its first bytes."""
        sizes = np.diff(self.offsets) - skipped
        if skipped < 0 or (sizes < 0).any():
            raise ValueError("an item is too short")
        cdef Strings result = new_strings(self.count, sizes.sum())
        cdef c.ftr_span item
        cdef Py_ssize_t i
        cdef size_t work = 0
        for i in range(self.count):
            count_work(&work, ITEM_WORK)
            item = self.item(i)
            item = make_span(item.data + skipped, item.size - skipped)
            result.append_parts(i, item, make_span(NULL, 0))
        return result

    def ends_with(self, suffixes, bint any_case=False):
        """Which items end in one of the suffixes, which are lower-case for any_case."""
        cdef Strings endings = Strings.of(suffixes)
        cdef cnp.ndarray mask = np.zeros(self.count, bool)
        cdef uint8_t *found = <uint8_t *>cnp.PyArray_DATA(mask)
        cdef Py_ssize_t i, n
        cdef size_t work = 0
        for i in range(self.count):
            count_work(&work, ITEM_WORK + endings.count)
            for n in range(endings.count):
                if has_suffix(self.item(i), endings.item(n), any_case):
                    found[i] = True
                    break
        return mask

    def folders(self):
        """The distinct folders of these paths, and each path's position among them."""
        cdef cnp.ndarray positions = new_array(self.count, cnp.NPY_INT64)
        cdef int64_t *position = int64_data(positions)
        cdef dict numbers = {}
        cdef c.ftr_span folder = make_span(NULL, 0)
        cdef Py_ssize_t i
        cdef size_t work = 0
        for i in range(self.count):
            count_work(&work, ITEM_WORK)
            if i and is_directly_in(self.item(i), folder):
                position[i] = position[i - 1]
            else:
                folder = folder_of(self.item(i))
                position[i] = numbers.setdefault(bytes_of(folder), len(numbers))
        return list(numbers), positions

    def hashes(self, uint64_t seed):
        """A well-mixed number for each item, which depends only on it and the seed."""
        cdef cnp.ndarray hashes = new_array(self.count, cnp.NPY_UINT64)
        cdef uint64_t *out = <uint64_t *>cnp.PyArray_DATA(hashes)
        cdef uint64_t word
        cdef c.ftr_span text
        cdef Py_ssize_t i
        cdef size_t chunk, work = 0
        with nogil:
            for i in range(self.count):
                text = self.item(i)
                count_work(&work, ITEM_WORK + text.size // 8)
                out[i] = c.ftr_scramble(c.ftr_scramble(seed) + text.size)
                while text.size:
                    word, chunk = 0, min(text.size, <size_t>8)
                    c.ftr_copy(<uint8_t *>&word, text.data, chunk)
                    out[i] = c.ftr_scramble(out[i] ^ word)
                    text = make_span(text.data + chunk, text.size - chunk)
        return hashes

    def content_hashes(self):
        """As content_hash gives them, which suits long items."""
        cdef cnp.ndarray hashes = new_array(self.count, cnp.NPY_UINT64)
        cdef uint64_t *out = <uint64_t *>cnp.PyArray_DATA(hashes)
        cdef Py_ssize_t i
        cdef size_t work = 0
        with nogil:
            for i in range(self.count):
                count_work(&work, ITEM_WORK + self.item(i).size // 8)
                out[i] = c.ftr_hash(self.item(i))
        return hashes

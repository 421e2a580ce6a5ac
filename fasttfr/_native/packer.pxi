# Packs images into a shard's records.
cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fasttfr._native cimport csrc as c

import numpy as np

# Mirrors ftr_outcome.
cdef object OUTCOME = np.dtype(
    {
        "names": ["height", "width", "channels", "orientation", "converted"],
        "formats": ["u4", "u4", "u1", "u1", "?"],
        "itemsize": sizeof(c.ftr_outcome),
    }
)


@cython.final
cdef class Output:
    """Counts and checksums a file's bytes. Runs write straight to its descriptor, if it has one."""
    cdef c.ftr_output raw

    def __init__(self, int fd):
        self.raw.fd = handle_of(fd)

    @property
    def size(self):
        return self.raw.size

    @property
    def crc(self):
        return self.raw.crc

    def count(self, data):
        self.raw.crc = crc32c(data, self.raw.crc)
        self.raw.size += PinnedBuffer(data).span.size


@cython.final
cdef class Run:
    """One thread's records on their way to a shard."""
    cdef c.ftr_run raw
    cdef Strings extras
    cdef size_t extras_end

    def __dealloc__(self):
        c.ftr_run_free(&self.raw)

    def __len__(self):
        return self.raw.bytes.size

    def set_extras(self, Strings extras, size_t first, bint has_objects):
        """Item i of `extras` is for image first + i."""
        self.raw.has_objects = has_objects
        self.extras, self.raw.first_extra, self.raw.extras.offsets = extras, first, NULL
        if extras is not None:
            self.raw.extras, self.extras_end = extras.raw, first + extras.count

    def extras_of(self, size_t image):
        return b"" if self.extras is None else self.extras[image - self.raw.first_extra]

    def write_to(self, Output output not None):
        cdef int error
        with nogil:
            error = c.ftr_run_write(&self.raw, &output.raw)
        if error:
            raise os_error(error)

    cdef take_pixels(self):
        cdef Block block = Block()
        cdef c.ftr_image image = self.raw.decoded
        block.buffer, self.raw.pixels = self.raw.pixels, block.buffer
        block.buffer.size = <size_t>image.height * image.width * image.channels
        return np.ndarray((image.height, image.width, image.channels), np.uint8, block)

    def take(self):
        data = bytes_of(make_span(self.raw.bytes.data, self.raw.bytes.size))
        c.ftr_buffer_reset(&self.raw.bytes)
        self.raw.crc = 0
        return data


cdef object fill_layout(c.ftr_layout *raw, layout):
    """Returns the owner of the bytes that `raw` points to."""
    keys, format_names = tuple(layout.keys), (b"", *layout.format_names)
    cdef int i
    for i in range(c.FTR_KEY_COUNT):
        if keys[i] is not None:
            raw.keys[i] = span_of(keys[i])
    for i in range(c.FTR_FORMAT_RAW + 1):
        raw.format_names[i] = span_of(format_names[i])
    raw.base_names, raw.stated_channels = layout.base_names, layout.stated_channels
    return keys, format_names


@cython.final
cdef class CompanionColumn:
    """A further picture for each image of a shard: its keys, and where C reads it."""
    cdef c.ftr_companion raw
    cdef Source source
    cdef object owner
    cdef readonly object contents

    def __init__(self, layout, Source source not None):
        self.owner = fill_layout(&self.raw.layout, layout)
        self.source, self.raw.source = source, source.raw
        self.contents = np.zeros(source.names.count, np.uint64)
        self.raw.contents = <uint64_t *>cnp.PyArray_DATA(self.contents)

    def entries(self, data, Probe image not None):
        """The map entries of one picture, for Packer.pack_image."""
        cdef PinnedBuffer pinned = PinnedBuffer(data)
        cdef Block block = Block()
        if not c.ftr_append_picture(&block.buffer, &self.raw.layout, pinned.span, &image.raw):
            raise MemoryError
        return bytes_of(make_span(block.buffer.data, block.buffer.size))


@cython.final
cdef class Packer:
    """Packs one shard's images. Threads may share it, each with its own Run and images."""
    cdef c.ftr_shard raw
    cdef Strings names
    cdef object owners
    cdef int cancel_flag
    cdef readonly object record_sizes, outcomes, contents

    def __init__(self, layout, recipe, Source source not None, Strings entries not None, labels):
        cdef Strings names = source.names
        labels = np.array(labels, np.int32).reshape(names.count)
        if names.count and not 0 <= labels.min() <= labels.max() < len(entries):
            raise IndexError("a label has no entry")
        self.names = names
        self.owners = fill_layout(&self.raw.layout, layout), entries, labels, source
        size = dict(zip(("height", "width"), recipe.size or (0, 0)))
        self.raw.recipe = recipe._asdict() | {"size": size, "fit": FITS.index(recipe.fit)}
        self.raw.source, self.raw.label_entries = source.raw, entries.raw
        self.raw.labels = <int32_t *>cnp.PyArray_DATA(labels)
        self.record_sizes = np.zeros(names.count, np.int64)
        self.outcomes = np.zeros(names.count, OUTCOME)
        self.contents = np.zeros(names.count, np.uint64)
        self.raw.contents = <uint64_t *>cnp.PyArray_DATA(self.contents)
        self.raw.record_sizes = <int64_t *>cnp.PyArray_DATA(self.record_sizes)
        self.raw.outcomes = <c.ftr_outcome *>cnp.PyArray_DATA(self.outcomes)

    def annotate(self, ObjectColumns objects, list companions not None, bint hands_back):
        """Call it before any image is packed. With `hands_back`, C packs no file by itself."""
        cdef CompanionColumn column
        cdef size_t i
        if objects is not None:
            if objects.count != self.names.count:
                raise ValueError("the objects are those of other images")
            self.owners, self.raw.annotations = (self.owners, objects), objects.raw
        room = np.zeros(len(companions) * sizeof(c.ftr_companion), np.uint8)
        cdef c.ftr_companion *raws = <c.ftr_companion *>cnp.PyArray_DATA(room)
        for i, column in enumerate(companions):
            if column is None or column.source.names.count != self.names.count:
                raise ValueError("the companions are those of other images")
            hands_back |= not column.source.is_readable()
            raws[i] = column.raw
        self.owners = self.owners, room, tuple(companions)
        self.raw.companions, self.raw.hands_back = raws, hands_back
        self.raw.companion_count = 0 if hands_back else len(companions)

    def cancel(self):
        c.ftr_set_flag(&self.cancel_flag, 1)

    cdef int check_range(self, size_t start, size_t stop, Run run=None) except -1:
        if not start <= stop <= <size_t>self.names.count or (
            run is not None
            and run.extras is not None
            and not run.raw.first_extra <= start <= stop <= run.extras_end
        ):
            raise IndexError(f"images {start} to {stop} are out of range")
        return 0

    def keeps(self, Probe image not None, bint at_own_size=False):
        cdef c.ftr_recipe recipe = self.raw.recipe
        if at_own_size:
            recipe.size.height = recipe.size.width = 0
        return c.ftr_keeps(&recipe, &image.raw)

    def pack_files(self, Run run not None, size_t start, size_t stop, Output output, size_t limit):
        """Returns the next image and, if that one stopped the packing, why.

        That is its bytes; or its pixels, with the orientation that they still have; or an errno,
        which for a file past the size limit is EFBIG.
        """
        cdef c.ftr_output *direct = NULL if output is None else &output.raw
        cdef c.ftr_pack_result result
        cdef int error = 0
        self.check_range(start, stop, run)
        if self.raw.source.stamps == NULL and self.raw.source.members == NULL:
            raise ValueError("these images are not for C to read")
        run.raw.workspace = own_workspace()
        with nogil:
            result = c.ftr_pack_files(
                &self.raw, &run.raw, &start, stop, direct, limit, &self.cancel_flag, &error
            )
        if result == c.FTR_WRITE_FAILED:
            raise os_error(error)
        if result == c.FTR_NOT_KEPT:
            return start, copy_of(run.raw.handed_back)
        if result == c.FTR_DECODED:
            return start, (run.take_pixels(), run.raw.decoded.orientation)
        return start, None if result == c.FTR_PACKED else error

    def place_objects(self, Run run not None, size_t index, transform, uint32_t described):
        """Gives the run an image's objects, for pack_image. False if they are too many for it."""
        cdef c.ftr_transform raw = transform_from(transform)
        self.check_range(index, index + 1)
        if self.raw.annotations.images == NULL or not 1 <= described <= 8:
            raise ValueError("there are no objects in that orientation")
        cdef c.ftr_status status = c.ftr_encode_objects(
            &self.raw.annotations, index, &raw, described, &run.raw.objects
        )
        check_memory(status)
        return status == c.FTR_OK

    def pack_image(
        self,
        Run run not None,
        size_t index,
        data,
        Probe image not None,
        bint converted,
        bytes further not None=b"",
    ):
        """False if the record would be too large for an Example. `further` are map entries."""
        cdef PinnedBuffer pinned = PinnedBuffer(data)
        cdef c.ftr_span entries = span_of(further)
        cdef c.ftr_status status
        self.check_range(index, index + 1, run)
        with nogil:
            status = c.ftr_pack_image(
                &self.raw, &run.raw, index, pinned.span, &image.raw, converted, entries
            )
        check_memory(status)
        return status == c.FTR_OK

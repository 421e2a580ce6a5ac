# Finds the picture in a record without copying it, and loads runs of pictures into a batch.
cimport cython
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t

from fasttfr._native cimport csrc as c

import numpy as np

cdef enum:
    PICTURE_ROLE, FORMAT_ROLE, HEIGHT_ROLE, WIDTH_ROLE, CHANNELS_ROLE, ROLE_COUNT

cdef enum:
    LONGEST_RUN = 64


@cython.final
cdef class PlainPicture:
    """An image file, or raw pixels. If a finder has made it, `row` has the wanted features."""
    cdef c.ftr_stored_picture raw
    cdef bytes payload  # which `raw` points into
    cdef readonly dict row

    def __init__(self, bytes file not None, uint64_t record, leader):
        """A further picture of a record whose main one has the stored size `leader`."""
        self.payload, self.row = file, {}
        self.raw.data, self.raw.record, self.raw.leader = span_of(file), record, size_from(leader)


@cython.final
cdef class PictureFinder:
    """For one thread. `roles` are the keys, or None, of the picture, the format, the height, the
    width and the channels. Without a format, `raw` says whether pictures are pixels. Those have the
    `shape`, unless it is None. The features with the `wanted` keys are parsed too."""
    cdef c.ftr_keys keys
    cdef size_t roles[ROLE_COUNT]
    cdef list wanted  # the first keys
    cdef Parser parser
    cdef bint raw
    cdef object shape

    def __init__(self, roles, bint raw, shape, wanted):
        self.parser, self.raw, self.shape = Parser(), raw, shape
        self.wanted = list(dict.fromkeys(wanted))
        for key in self.wanted:
            self.allow(key)
        for role in range(ROLE_COUNT):
            self.roles[role] = c.FTR_NO_KEY if roles[role] is None else self.allow(roles[role])

    def __dealloc__(self):
        c.ftr_keys_free(&self.keys)

    def allow(self, str key not None):
        """Records may have values under this key."""
        encoded = key.encode()
        cdef size_t number = c.ftr_keys_find(&self.keys, span_of(encoded), 0)
        if number != c.FTR_NO_KEY:
            return number
        if not c.ftr_keys_add(&self.keys, span_of(encoded)):
            raise MemoryError()
        return self.keys.count - 1

    cdef object only_value(self, const c.ftr_parsed_feature *feature, c.ftr_kind kind):
        if feature == NULL or feature.kind != kind or feature.count != 1:
            return None
        return self.parser.scalar(feature)

    cdef bint take_shape(self, PlainPicture found, c.ftr_parsed_feature **features) except -1:
        height, width, channels = self.shape or [
            self.only_value(features[role], c.FTR_INT64)
            for role in range(HEIGHT_ROLE, CHANNELS_ROLE + 1)
        ]
        if not (height and width and channels and 0 < height <= UINT32_MAX >= width > 0):
            return False
        found.raw.raw_size = size_from((height, width))
        return height * width * channels == found.raw.data.size

    def find(self, bytes payload not None, uint64_t record):
        """None unless it is an Example with one picture, and with values only under known keys."""
        cdef Parser parser = self.parser
        c.ftr_parser_clear(&parser.raw)
        if c.ftr_parse(&parser.raw, span_of(payload), False) or parser.raw.passed_over_lists:
            return None
        cdef c.ftr_parsed_feature *features[ROLE_COUNT]
        cdef size_t i, role, number = c.FTR_NO_KEY
        cdef dict row = {}
        memset(features, 0, sizeof(features))
        for i in range(parser.feature_count()):
            number = c.ftr_keys_find(&self.keys, parser.feature(i).key, number + 1)
            if number == c.FTR_NO_KEY and parser.feature(i).count:
                return None
            if number < <size_t>len(self.wanted):
                row[self.wanted[number]] = parser.values(parser.feature(i))
            for role in range(ROLE_COUNT):
                if number == self.roles[role] != c.FTR_NO_KEY:
                    features[role] = parser.feature(i)
        cdef c.ftr_parsed_feature *picture = features[<int>PICTURE_ROLE]
        if picture == NULL or picture.kind != c.FTR_BYTES or picture.count != 1:
            return None

        cdef PlainPicture found = PlainPicture.__new__(PlainPicture)
        found.payload, found.raw.record, found.row = payload, record, row
        found.raw.data = (<c.ftr_span *>parser.raw.pieces.data)[picture.first_piece]
        stated = self.only_value(features[<int>FORMAT_ROLE], c.FTR_BYTES)
        is_raw = self.raw if stated is None else stated.lower() == b"raw"
        return found if not is_raw or self.take_shape(found, features) else None


@cython.final
cdef class BatchFiller:
    """For one epoch. Threads may share it.

    `levels` is [4, 256]: what each level of each channel becomes. `channels` is 0 for any.
    `size` is that of the records' main pictures in a batch, and `canvas` that of the pictures that
    this filler loads.
    """
    cdef c.ftr_loading raw
    cdef cnp.ndarray levels
    cdef readonly object dtype
    cdef int stopped

    def __init__(
        self, size, fit, double fraction, areas, bint flips, uint64_t seed, uint64_t epoch,
        uint32_t channels, uint64_t max_pixels, levels, bint channels_first, canvas, bint strict
    ):
        cdef c.ftr_view *view = &self.raw.view
        view.size, view.fit = size_from(size or (0, 0)), <c.ftr_fit>FITS.index(fit)
        view.least_area, view.most_area = areas or (0, 0)
        view.fraction, view.flips, view.seed, view.epoch = fraction, flips, seed, epoch
        if not 0 < fraction <= 1 or channels not in (0, 1, 3, 4):
            raise ValueError(f"no picture has {channels} channels and a fraction of {fraction}")
        self.raw.channels, self.raw.max_pixels = channels, max_pixels
        self.raw.canvas, self.raw.checks_all = size_from(canvas or (0, 0)), strict
        self.dtype = np.dtype(np.uint8)
        if levels is not None:
            self.levels = np.array(levels, order="C").reshape(4, 256)
            self.dtype = self.levels.dtype
            self.raw.layout.levels = <uint8_t *>cnp.PyArray_DATA(self.levels)
        self.raw.layout.value_bytes = self.dtype.itemsize
        self.raw.layout.channels_first = channels_first

    def stop(self):
        """Runs end after the pictures at hand."""
        self.stopped = True

    def transform(self, stored, uint64_t record, leader=None):
        """The crop, the size, the canvas and the flip. `leader` is as for a PlainPicture."""
        if min(stored) < 1 or min(leader or stored) < 1:
            raise ValueError(f"{stored} or {leader} has no pixels")
        cdef c.ftr_transform raw = c.ftr_loading_transform(
            &self.raw, size_from(stored), size_from(leader or (0, 0)), record
        )
        crop = (raw.crop.top, raw.crop.left, raw.crop.height, raw.crop.width)
        return crop, pair_from(raw.size), pair_from(raw.canvas), raw.flip

    def shape_of(self, height, width, channels):
        if self.raw.layout.channels_first:
            return channels, height, width
        return height, width, channels

    cdef uint8_t *room_in(self, cnp.ndarray out, shape) except NULL:
        if (<object>out).shape != shape or out.dtype != self.dtype or not out.flags.carray:
            raise ValueError(f"expected a writable, dense array of {self.dtype} {shape}")
        return <uint8_t *>cnp.PyArray_DATA(out)

    def put(self, pixels, out):
        """Writes uint8 [height, width, channels] as the batch holds them."""
        cdef cnp.ndarray dense = np.ascontiguousarray(pixels, np.uint8)
        cdef c.ftr_picture picture
        picture.size.height, picture.size.width, picture.channels = pixels.shape
        if picture.channels > 4:
            raise ValueError(f"a picture of shape {pixels.shape} has too many channels")
        picture.data = <uint8_t *>cnp.PyArray_DATA(dense)
        cdef uint8_t *room = self.room_in(out, self.shape_of(*pixels.shape))
        with nogil:
            c.ftr_put_values(&self.raw.layout, picture, room)

    def load(self, list pictures not None, out):
        """Returns each picture's stored height, width and channels, or None for one that it has
        not loaded: one that is None, or that takes another decoder."""
        cdef c.ftr_stored_picture run[LONGEST_RUN]
        cdef c.ftr_picture found[LONGEST_RUN]
        cdef c.ftr_size size = self.raw.canvas
        held = pictures[:]
        cdef size_t i, count = len(held)
        if count > LONGEST_RUN:
            raise ValueError(f"a run has at most {LONGEST_RUN} pictures, got {count}")
        if not count or not size.height or not self.raw.channels:
            return [None] * count
        memset(run, 0, sizeof(run))
        memset(found, 0, sizeof(found))
        for i in range(count):
            if held[i] is not None:
                run[i] = (<PlainPicture?>held[i]).raw
        shape = self.shape_of(size.height, size.width, self.raw.channels)
        cdef uint8_t *room = self.room_in(out, (count, *shape))
        cdef size_t step = out[0].nbytes
        cdef c.ftr_workspace *workspace = own_workspace()
        cdef Block scratch = Block()
        with nogil:
            for i in range(count):
                if run[i].data.size and not self.stopped:
                    found[i] = c.ftr_load_picture(
                        &self.raw, run + i, workspace, &scratch.buffer, room + i * step
                    )
        return [
            (*pair_from(found[i].size), found[i].channels) if found[i].channels else None
            for i in range(count)
        ]

# Mirrors the headers in csrc/, which hold the contracts.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "util/buffer.h" nogil:
    ctypedef enum ftr_status:
        FTR_OK
        FTR_NO_MEMORY
        FTR_TOO_LARGE
        FTR_CUT
        FTR_BAD_LENGTH
        FTR_BAD_PAYLOAD
        FTR_MALFORMED
        FTR_OTHER_MESSAGE
        FTR_WRONG_KIND
        FTR_SUSPECT
    ctypedef struct ftr_span:
        const uint8_t *data
        size_t size
    ctypedef struct ftr_buffer:
        uint8_t *data
        size_t size
        size_t capacity
    void *ftr_buffer_extend(ftr_buffer *, size_t)
    void ftr_buffer_reset(ftr_buffer *)
    void ftr_buffer_free(ftr_buffer *)
    uint8_t *ftr_copy(uint8_t *, const void *, size_t)

cdef extern from "util/poll.h" nogil:
    ctypedef int (*ftr_poll)() except -1 nogil

cdef extern from "crc32c/crc32c.h" nogil:
    bint ftr_crc32c_select(const char *)
    const char *ftr_crc32c_backend()
    const char *ftr_crc32c_available(size_t)
    uint32_t ftr_crc32c(uint32_t, const void *, size_t)

cdef extern from "record/frame.h" nogil:
    enum:
        FTR_FRAME_HEADER
        FTR_FRAME_OVERHEAD
    void ftr_frame_seal(uint8_t *, size_t)
    ftr_status ftr_frame_append(ftr_buffer *, const uint8_t *, size_t)
    bint ftr_frame_length(const uint8_t *, uint64_t *)
    ftr_status ftr_frame_check(ftr_span, uint64_t, uint64_t *)
    size_t ftr_frame_scan(ftr_span, uint64_t, ftr_span *, size_t)
    uint32_t ftr_frame_extend_crc(uint32_t, const ftr_span *, size_t)
    size_t ftr_frame_find_header(ftr_span)
    ftr_status ftr_frame_walk(ftr_span, ftr_buffer *, uint64_t *)
    ftr_status ftr_frame_index(ftr_buffer *, const int64_t *, size_t, uint64_t *)

cdef extern from "record/index.h" nogil:
    ctypedef struct ftr_index_parser:
        int64_t file_size
    ftr_status ftr_index_parse(ftr_index_parser *, ftr_span, ftr_buffer *)
    bint ftr_index_is_whole(const ftr_index_parser *)

cdef extern from "example/numbers.h" nogil:
    ctypedef enum ftr_kind:
        FTR_KINDLESS
        FTR_BYTES
        FTR_FLOAT
        FTR_INT64
    size_t ftr_value_size(ftr_kind)
    size_t ftr_convert_numbers(void *, ftr_kind, const void *, char, size_t, size_t, size_t *)
    bint ftr_is_large(float)
    bint ftr_rounds_large(double)

cdef extern from "example/encode.h" nogil:
    ctypedef struct ftr_feature:
        ftr_span key
        ftr_kind kind
        const void *values
        size_t count
    ctypedef struct ftr_feature_list:
        ftr_span key
        size_t steps
    ctypedef enum ftr_wrapping:
        FTR_AS_RECORD
        FTR_AS_MESSAGE
        FTR_AS_ENTRIES
    size_t ftr_entries_size(ftr_feature *, size_t)
    bint ftr_example_fits(size_t)
    ftr_status ftr_append_example(ftr_buffer *, ftr_feature *, size_t, ftr_wrapping)
    ftr_status ftr_append_sequence(ftr_buffer *, ftr_feature *, size_t, ftr_feature_list *, size_t)

cdef extern from "example/short.h" nogil:
    ctypedef struct ftr_short_head:
        size_t size
        ftr_kind kind
    void ftr_short_prepare(ftr_short_head *, ftr_span, ftr_kind)
    uint8_t *ftr_short_begin_record(ftr_buffer *, size_t)
    uint8_t *ftr_short_begin_entry(uint8_t *, const ftr_short_head *)
    uint8_t *ftr_short_int(const uint8_t *, uint8_t *, int64_t)
    uint8_t *ftr_short_floats(const uint8_t *, uint8_t *, const float *, size_t)
    uint8_t *ftr_short_bytes(const uint8_t *, uint8_t *, ftr_span)
    void ftr_short_end_entry(uint8_t *, const ftr_short_head *, uint8_t *)
    size_t ftr_short_end_record(ftr_buffer *, const uint8_t *)

cdef extern from "example/rows.h" nogil:
    ctypedef struct ftr_column:
        ftr_span key
        ftr_kind kind
        const void *values
        const int64_t *row_splits
        size_t width
        const uint8_t *present
        ftr_short_head head
    void ftr_select_row(const ftr_column *, size_t, size_t, ftr_feature *)
    ftr_status ftr_append_rows(
        ftr_buffer *, const ftr_column *, size_t, ftr_feature *, size_t *, size_t, size_t
    )

cdef extern from "example/parse.h" nogil:
    ctypedef struct ftr_parsed_feature:
        ftr_span key
        ftr_kind kind
        size_t count
        size_t first_piece
    ctypedef struct ftr_parsed_list:
        ftr_span key
        size_t first_step
        size_t end_step
    ctypedef struct ftr_parser:
        ftr_buffer features
        ftr_buffer pieces
        ftr_buffer lists
        ftr_buffer steps
        bint passed_over_lists
    void ftr_parser_clear(ftr_parser *)
    void ftr_parser_free(ftr_parser *)
    ftr_status ftr_parse(ftr_parser *, ftr_span, bint)
    bint ftr_has_feature_list(ftr_span, ftr_span)
    void ftr_parsed_values(const ftr_parser *, const ftr_parsed_feature *, void *)

cdef extern from "example/keys.h" nogil:
    ctypedef struct ftr_keys:
        ftr_span *keys
        size_t count
    const size_t FTR_NO_KEY
    size_t ftr_keys_find(const ftr_keys *, ftr_span, size_t)
    bint ftr_keys_add(ftr_keys *, ftr_span)
    void ftr_keys_free(ftr_keys *)
    bint ftr_same_bytes(ftr_span, ftr_span)

cdef extern from "example/batch.h" nogil:
    enum:
        FTR_ABSENT
    ctypedef struct ftr_batch_column:
        ftr_kind kind
        ftr_buffer values
        ftr_buffer counts
    ctypedef struct ftr_batch:
        bint closed
        size_t rows
        ftr_keys keys
        ftr_buffer columns
        ftr_parser parser
        size_t wrong_column
        ftr_kind wrong_kind
    ftr_status ftr_batch_add_column(ftr_batch *, ftr_span, ftr_kind)
    ftr_status ftr_batch_add_rows(ftr_batch *, const ftr_span *, size_t)
    void ftr_batch_clear(ftr_batch *)
    void ftr_batch_free(ftr_batch *)

cdef extern from "example/chunk.h" nogil:
    ctypedef struct ftr_chunk:
        size_t rows
        size_t moved
        bint refused
    ftr_status ftr_chunk_begin(ftr_chunk *, const ftr_batch *, size_t)
    size_t ftr_chunk_add_rows(ftr_chunk *, const ftr_span *, size_t)
    ftr_status ftr_chunk_move_rows(ftr_chunk *, ftr_batch *, size_t)
    void ftr_chunk_free(ftr_chunk *)

cdef extern from "example/survey.h" nogil:
    ctypedef struct ftr_tally:
        size_t present
        size_t fewest
        size_t most
    ctypedef struct ftr_key_tally:
        ftr_tally kinds[4]
        bint binary
    ctypedef struct ftr_tallies:
        ftr_keys keys
        ftr_buffer tallies
    ctypedef struct ftr_survey:
        ftr_tallies features
        ftr_tallies lists
        size_t records
        size_t others
    ftr_status ftr_survey_add(ftr_survey *, const ftr_span *, size_t)
    ftr_status ftr_survey_join(ftr_survey *, const ftr_survey *)
    void ftr_survey_free(ftr_survey *)

cdef extern from "probe/probe.h" nogil:
    ctypedef enum ftr_format:
        FTR_FORMAT_OTHER
        FTR_FORMAT_JPEG
        FTR_FORMAT_PNG
        FTR_FORMAT_RAW
    ctypedef enum ftr_verdict:
        FTR_IMAGE_SOUND
        FTR_IMAGE_FOREIGN
        FTR_IMAGE_DAMAGED
    ctypedef struct ftr_image:
        ftr_verdict verdict
        ftr_format format
        uint32_t height
        uint32_t width
        uint32_t channels
        uint32_t orientation
        bint cmyk, keyed
        const char *reason
    ctypedef struct ftr_jpeg:
        bint ordinary
    ftr_image ftr_probe(const uint8_t *, size_t, ftr_jpeg *)

cdef extern from "pixels/transform.h" nogil:
    enum:
        FTR_MOST_HALVINGS
    ctypedef struct ftr_size:
        uint32_t height
        uint32_t width
    ctypedef struct ftr_crop:
        double top
        double left
        double height
        double width
    ctypedef struct ftr_transform:
        ftr_size stored
        ftr_crop crop
        ftr_size size
        uint32_t orientation
        ftr_size canvas
        bint flip
    ctypedef enum ftr_fit:
        pass
    ftr_transform ftr_transform_fitting(ftr_size, uint32_t, ftr_size, ftr_fit)
    bint ftr_transform_is_valid(const ftr_transform *)
    bint ftr_transform_moves_objects(const ftr_transform *)
    unsigned ftr_transform_halvings(const ftr_transform *, ftr_size)
    void ftr_transform_turn(const ftr_transform *, const uint8_t *, size_t, uint8_t *)

cdef extern from "pixels/pixels.h" nogil:
    ctypedef struct ftr_workspace:
        pass
    ctypedef struct ftr_picture:
        const uint8_t *data
        ftr_size size
        uint32_t channels
    bint ftr_pixels_select(const char *)
    const char *ftr_pixels_backend()
    const char *ftr_pixels_available(size_t)
    ftr_workspace *ftr_workspace_new()
    void ftr_workspace_free(ftr_workspace *)
    ftr_status ftr_jpeg_check(ftr_workspace *, const ftr_jpeg *)
    ftr_status ftr_jpeg_decode(
        ftr_workspace *, const ftr_jpeg *, const ftr_transform *, uint32_t, bint, uint8_t *
    )
    ftr_status ftr_picture_transform(
        ftr_workspace *, ftr_picture, unsigned, const ftr_transform *, uint8_t *
    )
    ftr_status ftr_deep_resize(
        ftr_workspace *, const uint16_t *, uint32_t, const ftr_transform *, uint16_t *
    )

cdef extern from "util/hash.h" nogil:
    uint64_t ftr_hash(ftr_span)

cdef extern from "util/random.h" nogil:
    uint64_t ftr_scramble(uint64_t)
    uint64_t ftr_random(uint64_t *)

cdef extern from "loader/loader.h" nogil:
    ctypedef struct ftr_view:
        ftr_size size
        ftr_fit fit
        double fraction
        double least_area
        double most_area
        bint flips
        uint64_t seed
        uint64_t epoch
    ctypedef struct ftr_value_layout:
        const uint8_t *levels
        size_t value_bytes
        bint channels_first
    ctypedef struct ftr_loading:
        ftr_view view
        ftr_size canvas
        ftr_value_layout layout
        uint32_t channels
        uint64_t max_pixels
        bint checks_all
    ctypedef struct ftr_stored_picture:
        ftr_span data
        ftr_size raw_size
        uint64_t record
        ftr_size leader
    ftr_transform ftr_loading_transform(const ftr_loading *, ftr_size, ftr_size, uint64_t)
    void ftr_put_values(const ftr_value_layout *, ftr_picture, uint8_t *)
    ftr_picture ftr_load_picture(
        const ftr_loading *, const ftr_stored_picture *, ftr_workspace *, ftr_buffer *, uint8_t *
    )

cdef extern from "os/os.h" nogil:
    ctypedef struct ftr_stamp:
        int64_t size
        int64_t modified_ns
    int ftr_stamp_file(int, ftr_span, ftr_stamp *)
    int ftr_read_up_to(int, int64_t, size_t, uint8_t *, size_t *)
    int ftr_read_at(int, int64_t, size_t, uint8_t *)
    void ftr_start_writeback(int)
    int ftr_list_folder(const char *, ftr_buffer *, ftr_buffer *, ftr_poll) except -1
    void ftr_sleep(unsigned)
    uint64_t ftr_process_id()

cdef extern from "os/os.h":
    void ftr_keeping_handler(int, void (*)(void *) noexcept, void *)

cdef extern from "util/compiler.h" nogil:
    void ftr_set_flag(int *, int)

cdef extern from "archive/archive.h" nogil:
    enum:
        FTR_TAR_BLOCK
        FTR_ZIP_LOCAL_HEADER
    ctypedef struct ftr_member:
        pass
    ctypedef struct ftr_string_list:
        ftr_buffer bytes
        ftr_buffer ends
    ctypedef struct ftr_listing:
        ftr_buffer members
        ftr_string_list names
        ftr_string_list targets
        const char *problem
        int64_t problem_at
        int64_t odd_zeros_at
    ctypedef struct ftr_archive:
        int (*read)(void *, int64_t, size_t, uint8_t *) noexcept nogil
        void *context
        int64_t start
        int64_t size
        ftr_poll poll
    int ftr_list_tar(const ftr_archive *, ftr_listing *) except -1
    int ftr_list_zip(const ftr_archive *, ftr_listing *) except -1
    void ftr_listing_free(ftr_listing *)
    bint ftr_is_tar_header(const uint8_t *)
    size_t ftr_zip_data_offset(const uint8_t *)

cdef extern from "pack/source.h" nogil:
    ctypedef struct ftr_strings:
        const uint8_t *data
        const int64_t *offsets
    ctypedef struct ftr_volume:
        pass
    ctypedef struct ftr_source:
        ftr_strings names
        int folder
        ftr_stamp *stamps
        const ftr_member *members
        const ftr_volume *volumes
        ftr_strings volume_paths
    int ftr_source_load(const ftr_source *, size_t, uint64_t, ftr_buffer *, ftr_span *)
    int ftr_source_hash(const ftr_source *, size_t, uint64_t, ftr_buffer *, uint64_t *)

cdef extern from "pack/objects.h" nogil:
    enum:
        FTR_OBJECT_KEY_COUNT
    ctypedef struct ftr_box:
        pass
    ctypedef struct ftr_object:
        pass
    ctypedef struct ftr_annotated_image:
        pass
    ctypedef struct ftr_annotations:
        ftr_span keys[10]
        const ftr_annotated_image *images
        const int64_t *splits
        const ftr_object *objects
        bint in_pixels
        const int64_t *class_ids
        ftr_strings class_names
        uint8_t *outcomes
    ctypedef struct ftr_object_buffers:
        pass
    uint32_t ftr_described_orientation(ftr_size, ftr_size, uint32_t, bint)
    ftr_box ftr_transform_box(const ftr_transform *, ftr_box)
    ftr_status ftr_encode_objects(
        const ftr_annotations *, size_t, const ftr_transform *, uint32_t, ftr_object_buffers *
    )

cdef extern from "pack/pack.h" nogil:
    enum:
        FTR_KEY_COUNT
    ctypedef struct ftr_layout:
        ftr_span keys[6]
        ftr_span format_names[4]
        bint base_names
        uint32_t stated_channels
    ctypedef struct ftr_recipe:
        bint jpeg
        bint png
        bint cmyk
        bint rotated
        uint32_t channels
        uint64_t max_pixels
        uint64_t max_file_size
        uint64_t small_pixels
        ftr_size size
        ftr_fit fit
        bint raw
        bint checks
    ctypedef struct ftr_outcome:
        pass
    ctypedef struct ftr_companion:
        ftr_layout layout
        ftr_source source
        uint64_t *contents
    ctypedef struct ftr_shard:
        ftr_layout layout
        ftr_recipe recipe
        ftr_source source
        ftr_strings label_entries
        const int32_t *labels
        ftr_annotations annotations
        const ftr_companion *companions
        size_t companion_count
        bint hands_back
        int64_t *record_sizes
        ftr_outcome *outcomes
        uint64_t *contents
    ctypedef struct ftr_run:
        ftr_buffer bytes
        uint32_t crc
        ftr_strings extras
        size_t first_extra
        bint has_objects
        ftr_object_buffers objects
        ftr_workspace *workspace
        ftr_span handed_back
        ftr_buffer pixels
        ftr_image decoded
    ctypedef struct ftr_output:
        int fd
        uint32_t crc
        uint64_t size
    ctypedef enum ftr_pack_result:
        FTR_PACKED
        FTR_NOT_KEPT
        FTR_DECODED
        FTR_READ_FAILED
        FTR_WRITE_FAILED
    bint ftr_keeps(const ftr_recipe *, const ftr_image *)
    ftr_pack_result ftr_pack_files(
        const ftr_shard *, ftr_run *, size_t *, size_t, ftr_output *, size_t, const int *, int *
    )
    ftr_status ftr_pack_image(
        const ftr_shard *, ftr_run *, size_t, ftr_span, const ftr_image *, bint, ftr_span
    )
    bint ftr_append_picture(ftr_buffer *, const ftr_layout *, ftr_span, const ftr_image *)
    void ftr_run_free(ftr_run *)
    int ftr_run_write(ftr_run *, ftr_output *)

cdef extern from "pack/copy.h" nogil:
    ctypedef struct ftr_extent:
        int64_t volume
        int64_t offset
        int64_t size
    ftr_pack_result ftr_copy_records(
        const ftr_source *, const ftr_extent *, ftr_run *, size_t *, size_t, ftr_output *, size_t,
        const int *, int *,
    )
    ftr_pack_result ftr_gather_records(
        const ftr_source *, const ftr_extent *, const int64_t *, size_t, size_t *, ftr_run *,
        size_t *, const int *, int *,
    )

cdef extern from "util/sort.h" nogil:
    int ftr_sort_spans(ftr_span *, size_t, ftr_poll) except -1

cdef extern from "png/png.h" nogil:
    enum:
        FTR_PNG_PASSES
    ctypedef struct ftr_png:
        uint32_t height
        uint32_t width
        uint32_t colour_type
        uint32_t depth
        bint interlaced
        bint animated
        ftr_span palette
        ftr_span transparency
        ftr_span exif
        ftr_span data_chunks
        size_t stream_size
    ctypedef struct ftr_png_pass:
        uint32_t rows
        uint64_t stride
    ctypedef struct ftr_png_reader:
        pass
    bint ftr_png_describe(const uint8_t *, size_t, ftr_png *)
    void ftr_png_gather(const ftr_png *, uint8_t *)
    ftr_png_pass ftr_png_pass_of(const ftr_png *, unsigned)
    bint ftr_png_is_usual(const ftr_png *)
    bint ftr_png_begin(ftr_png_reader *, const ftr_png *, uint32_t, uint8_t *)
    void ftr_png_free(ftr_png_reader *)
    bint ftr_png_take(ftr_png_reader *, ftr_span)

cdef extern from "png/channels.h" nogil:
    void ftr_convert_channels(const uint8_t *, size_t, size_t, uint8_t *, size_t)

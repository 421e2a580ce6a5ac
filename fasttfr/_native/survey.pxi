# Tallies what records hold, without the GIL.
cimport cython

from fasttfr._native cimport csrc as c


cdef dict tallies_of(const c.ftr_tallies *found):
    cdef const c.ftr_tally *counted
    cdef Tally tally
    cdef size_t number
    cdef int kind
    cdef dict tallies = {}
    for number in range(found.keys.count):
        for kind in range(c.FTR_INT64 + 1):
            counted = &(<c.ftr_key_tally *>found.tallies.data)[number].kinds[kind]
            if counted.present:
                tally = tallies[text_of(found.keys.keys[number]), kind] = Tally()
                tally.kind, tally.present = <c.ftr_kind>kind, counted.present
                tally.fewest, tally.most = counted.fewest, counted.most
                tally.scalar = counted.fewest == counted.most == 1
    return tallies


cdef set binary_keys_of(const c.ftr_tallies *found):
    cdef size_t number
    cdef set keys = set()
    for number in range(found.keys.count):
        if (<c.ftr_key_tally *>found.tallies.data)[number].binary:
            keys.add(text_of(found.keys.keys[number]))
    return keys


@cython.final
cdef class Survey:
    """For one thread. Tallies by (key, kind); a feature list's lengths are numbers of steps."""
    cdef c.ftr_survey raw

    def __dealloc__(self):
        c.ftr_survey_free(&self.raw)

    @property
    def records(self):
        return self.raw.records

    @property
    def others(self):
        return self.raw.others

    @property
    def features(self):
        return tallies_of(&self.raw.features)

    @property
    def feature_lists(self):
        return tallies_of(&self.raw.lists)

    @property
    def binary_keys(self):
        """Those with a value that is not UTF-8."""
        return binary_keys_of(&self.raw.features)

    @property
    def binary_lists(self):
        return binary_keys_of(&self.raw.lists)

    def add(self, bytes payload not None):
        cdef c.ftr_span span = span_of(payload)
        check_memory(c.ftr_survey_add(&self.raw, &span, 1))

    def add_all(self, Scanner scanner not None):
        cdef c.ftr_status status
        cdef size_t count = scanner.ready()
        while count:
            with nogil:
                status = c.ftr_survey_add(&self.raw, scanner.payloads + scanner.next, count)
            check_memory(status)
            scanner.advance(count)
            count = scanner.ready()

    def join(self, Survey other not None):
        check_memory(c.ftr_survey_join(&self.raw, &other.raw))

# Holds Ctrl-C back during work that cannot be stopped halfway, such as handing records over.
cimport cython

from fasttfr._native cimport csrc as c

# Unlike the wrappers in `signal`, these run no Python code, in which a handler could run.
import _signal


cdef void install_handler(void *request) noexcept:
    """`request` is a list of a signal and its handler. What goes wrong is appended to it."""
    try:
        _signal.signal(*<list>request)
    except BaseException as error:
        (<list>request).append(error)


cdef int set_python_handler(int number, handler) except -1:
    """Leaves the system's own handler as it is, since a library may have put one there."""
    cdef list request = [number, handler]
    c.ftr_keeping_handler(number, install_handler, <void *>request)
    if len(request) > 2:
        raise request.pop()
    return 0


@cython.final
@cython.internal
cdef class InterruptHold:
    """Stands in for the handlers that raise KeyboardInterrupt, from `hold` to `release`.

    Only the first interrupt waits, so that a second one can end a write that hangs. Either
    method may raise an interrupt itself. Call `release` even if `hold` did.
    """
    cdef list numbers
    cdef dict handlers
    cdef tuple waiting

    def __init__(self):
        self.handlers, self.numbers = {}, [
            number
            for number in range(1, _signal.NSIG)
            if number == _signal.SIGINT or _signal.getsignal(number) is _signal.default_int_handler
        ]

    def __call__(self, number, frame):
        if self.waiting is None:
            self.waiting = (self.handlers[number], number, frame)
        else:
            self.handlers[number](number, frame)

    cdef int hold(self) except -1:
        for number in self.numbers:
            handler = _signal.getsignal(number)
            if callable(handler):
                try:
                    set_python_handler(number, self)
                except ValueError:  # not the main thread, which alone runs handlers
                    return 0
                self.handlers[number] = handler
        return 0

    cdef int restore(self) except -1:
        for number, handler in list(self.handlers.items()):
            set_python_handler(number, handler)
            del self.handlers[number]
        return 0

    cdef int release(self) except -1:
        try:
            self.restore()
        finally:
            self.restore()  # a second interrupt can stop the first attempt
            waiting, self.waiting = self.waiting, None
        if waiting is not None:
            waiting[0](waiting[1], waiting[2])
        return 0


def uninterrupted(function, *arguments):
    """Calls the function, and only then raises a KeyboardInterrupt that came meanwhile."""
    cdef InterruptHold interrupts = InterruptHold()
    try:
        interrupts.hold()
        return function(*arguments)
    finally:
        interrupts.release()

cimport cython

from unified._interface.direct cimport DirectOperation, Memo
from unified._interface.inner_loops cimport InnerLoops, have_one_shape

cdef object _serial_numbers, _quiet, _ndarray, _asarray

cdef class HostHandle:
    cdef public object shape, dtype, context, native, serial_number, _copies
    cdef object __weakref__

cdef new_handle(context, array, Memo memo)

@cython.locals(handle=HostHandle)
cdef _filled(context, array, shape, dtype)

@cython.locals(host=HostHandle)
cpdef shape_of(handle)

@cython.locals(host=HostHandle)
cpdef dtype_of(handle)

@cython.locals(host=HostHandle)
cpdef serial_of(handle)

@cython.locals(host=HostHandle)
cpdef context_of(handle)

@cython.locals(host=HostHandle)
cdef _native(handle)

cdef class HostOperation(DirectOperation):
    cdef object _context, _kernel, _specialize
    cdef bint _computes, _updates
    cdef int _arity
    cdef InnerLoops _loops
    cdef tuple run(self, tuple inputs, dict attrs, Memo memo)

    @cython.locals(loops=InnerLoops)
    cdef _by_inner_loop(self, tuple inputs, dict attrs)

    cdef _call(self, kernel, tuple inputs)

    @cython.locals(note=tuple)
    cdef _specialized(self, tuple inputs, dict attrs, Memo memo)

cdef bint _may_write_over_first(tuple inputs) except -1

cimport cython

from unified._tensor.boxes cimport Box, as_view, box
from unified._interface.direct cimport Memo
from unified._interface.eager cimport dtype_of, shape_of
from unified._interface.stack cimport Stack, active_stack, others_are_transforming
from unified._tensor.gate cimport own_handle

cdef object _ellipsis, _dtype, _generic, _chosen_floats, _FLOAT, _END
cdef Py_ssize_t _MAX_ITEMS, _MAX_DEPTH, _WIDE
cdef bytearray _fingerprints

cdef class Step:
    cdef object name
    cdef list inputs, last_reads
    cdef dict attrs
    cdef Memo memo
    cdef tuple annotations

cdef class Output:
    cdef Py_ssize_t position, base
    cdef object origin
    cdef bint is_slice

    @cython.locals(tensor=Box)
    cdef boxed(self, list values)

cdef class Plan:
    cdef list constants, steps, outputs
    cdef object container

    @cython.locals(step=Step, position=Py_ssize_t, inputs=tuple, results=tuple)
    cdef follow(self, Stack stack, list values)

    @cython.locals(step=Step, values=list)
    cdef replay(self, Stack stack, list tensors)

    @cython.locals(output=Output, tensors=list)
    cdef _result(self, list values)

@cython.locals(stack=Stack, values=list, node=dict, plan=Plan, chosen=tuple)
cpdef call_planned(fn, tuple args, dict kwargs)

cdef dict _descend(dict node, value, Stack stack, list values, Py_ssize_t depth)

@cython.locals(child=dict)
cpdef dict child_of(dict node, key, Stack stack)

@cython.locals(code=Py_ssize_t, slot=Py_ssize_t, fingerprint=int, before=int)
cdef bint _has_repeated(dict node, key) except -1

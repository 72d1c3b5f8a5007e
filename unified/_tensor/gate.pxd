cimport cython

from unified._interface.direct cimport Memo
from unified._interface.eager cimport HostHandle, context_of, dtype_of, shape_of
from unified._interface.stack cimport Stack, active_stack, others_are_transforming
from unified._tensor.boxes cimport Box, box, is_plain

cdef object _ABSENT, _FLOATS
cdef dict _NO_ATTRS
cdef set _ordinary_classes

@cython.locals(stack=Stack, a=HostHandle, b=HostHandle)
cpdef apply_to_pair(op, x, y)

cpdef copy(x)

@cython.locals(stack=Stack, a=HostHandle)
cdef _apply_to_one(op, x)

@cython.locals(stack=Stack, accepted=dict, handles=tuple, memo=Memo)
cdef _apply(op, tuple inputs, dict attrs)

@cython.locals(is_subclass=bint, tensor=Box)
cpdef own_handle(value, Stack stack)

@cython.locals(handles=list, index=Py_ssize_t)
cdef tuple _own_handles(op, tuple inputs, Stack stack)

cdef HostHandle _host_handle(value, Stack stack)
cdef bint _needs_promoting(value, HostHandle other) except -1
cdef HostHandle _known_number(value, dtype, Stack stack)
cdef _number(value, dtype, Stack stack)

@cython.locals(index=Py_ssize_t)
cdef bint _end_alike(tuple a, tuple b) except -1

cdef bint _is_ready(op, HostHandle x) except -1

@cython.locals(result=Box)
cdef _result(op, tuple outputs)

@cython.locals(signature=list)
cdef tuple _signature(tuple handles, dict attrs)

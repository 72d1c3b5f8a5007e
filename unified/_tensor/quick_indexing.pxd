cimport cython

from unified._interface.eager cimport dtype_of, shape_of
from unified._interface.stack cimport Stack, active_stack, others_are_transforming
from unified._tensor.boxes cimport Box, as_view, box, is_plain
from unified._tensor.gate cimport own_handle

@cython.locals(stack=Stack, result=Box, block=dict, shape=tuple, outputs=tuple)
cpdef read_part(x, key)

@cython.locals(stack=Stack, block=dict, shape=tuple)
cpdef with_part(x, key, values)

cdef _eager_handle(x, Stack stack)

@cython.locals(items=tuple, starts=list, stops=list, shape=list, is_part=bint, axis=Py_ssize_t)
cdef _block(sizes, key)

cdef bint _is_bound(value) noexcept
cdef _read_by_mask(handle, mask, Stack stack)

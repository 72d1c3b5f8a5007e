cimport cython

from unified._interface.stack cimport Stack, active_stack
from unified._tensor.access cimport direct, local, read
from unified._tensor.boxes cimport Box, box

@cython.locals(stack=Stack, target=Box)
cpdef update(op, tensor, change)

cdef _assigned(op, Box tensor, Box result, bint is_variable)

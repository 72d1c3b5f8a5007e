from unified._interface.eager cimport context_of
from unified._interface.stack cimport active_stack
from unified._tensor.boxes cimport Box, is_plain
from unified._tensor.gate cimport apply_to_pair
from unified._tensor.plans.following cimport call_planned
from unified._tensor.quick_indexing cimport read_part

cdef object _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MATRIX
cdef dict _NO_KEYWORDS

cdef class Operators(Box):
    pass

cdef _arithmetic(op, x, other, mirror)
cdef bint _defers_to(other, mirror) except -1

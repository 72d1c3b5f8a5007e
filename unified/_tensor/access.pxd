cimport cython

from unified._interface.stack cimport Stack, active_stack
from unified._tensor.boxes cimport Box

cpdef read(Box tensor, Stack stack)
cpdef Box local(Box tensor, Stack stack)
cpdef Box direct(Box tensor)

from unified._interface.direct cimport DirectOperation, Memo
from unified._interface.stack cimport Stack, active_stack
from unified._tensor.boxes cimport boxes
from unified._tensor.plans.following cimport call_planned

cdef class Expansion(DirectOperation):
    cdef object _body, _backend

    cdef tuple run(self, tuple inputs, dict attrs, Memo memo)

cpdef tuple expand(body, Stack stack, tuple inputs, dict attrs)

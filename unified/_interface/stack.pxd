from unified._interface.direct cimport Memo, run_operation

cdef object _entered_stack, _own_transforms, _active, _blocks
cdef dict _running

cdef class Stack:
    cdef public object backend, wrapper, below, trace, handle_context, builder, device, _root
    cdef public object widest_float
    cdef public tuple tapes
    cdef public dict operations, scalars, plans

    cpdef operation(self, name)
    cpdef tuple run_op(self, name, tuple inputs, dict attrs, Memo memo)

cpdef Stack active_stack()
cpdef Stack default_stack()
cpdef bint others_are_transforming() except -1

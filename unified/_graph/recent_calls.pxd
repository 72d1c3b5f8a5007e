from unified._interface.stack cimport active_stack

cdef object _MISSED
cdef dict _running

cdef class RecentCalls:
    cdef public tuple _recent
    cdef public object _mark_static

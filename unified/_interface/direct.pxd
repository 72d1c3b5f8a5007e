cimport cython

cdef class Memo:
    cdef public object shape, dtype, note

cdef class DirectOperation:
    cdef public object name
    cdef tuple run(self, tuple inputs, dict attrs, Memo memo)

@cython.locals(direct=DirectOperation)
cpdef tuple run_operation(operation, tuple inputs, dict attrs, Memo memo)

from unified._interface.eager cimport dtype_of, serial_of

cdef class TangentTable:
    cdef public dict entries

    cpdef attach(self, value, tangent)
    cpdef tangent_of(self, value)

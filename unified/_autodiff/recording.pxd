from unified._interface.eager cimport dtype_of, serial_of, shape_of

cdef class Recording:
    cdef public object registry
    cdef public bint is_persistent, is_spent
    cdef public dict followed
    cdef public list records, pauses
    cdef public set roots
    cdef dict _watched

    cpdef bint is_paused(self) except -1
    cpdef list followed_among(self, handles)
    cpdef add(self, name, backward, inputs, outputs)

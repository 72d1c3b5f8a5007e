cimport cython

cdef type _tensor_class
cdef object _ref

cdef class Box:
    cdef public object _handle, _origin
    cdef public bint _is_slice
    cdef object __weakref__

cpdef bint is_plain(value) noexcept

@cython.locals(tensor=Box)
cpdef Box box(handle)

cpdef tuple boxes(handles)

cpdef Box as_view(Box view, Box base)

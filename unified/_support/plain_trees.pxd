cdef object _NOT_PLAIN
cdef Py_ssize_t _MAX_DEPTH

cdef _outline(tree, leaf_class, list leaves, Py_ssize_t depth)
cdef bint _is_by_strings(tree) except -1
cdef _filled(outline, list leaves)

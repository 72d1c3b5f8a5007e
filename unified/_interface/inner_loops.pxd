cimport cython
from numpy cimport ndarray, npy_intp, ufunc as Ufunc

cdef npy_intp _MAX_SIZE, _MAX_WITH_GIL, _MAX_COPIED, _MAX_TERMS, _MAX_PRODUCT_TERMS
cdef object _add

ctypedef void (*Loop)(char **, npy_intp *, npy_intp *, void *) noexcept nogil

# Calls of a loop: one for each of the rows, on `count` elements. The steps are in bytes.
cdef struct Grid:
    npy_intp rows, count
    char *places[3]
    npy_intp steps[3]
    npy_intp row_steps[3]

cdef class InnerLoops:
    cdef Ufunc _ufunc
    cdef void **_functions
    cdef void **_data
    cdef bint _refuses_nan, _is_matmul
    cdef int _single, _double, _integer, _truth

    @cython.locals(a=ndarray, b=ndarray, result=ndarray, ufunc=Ufunc, loop=int, last=int, rank=int)
    cdef call(self, x, y)

    @cython.locals(
        a=ndarray, b=ndarray, result=ndarray, matrix=ndarray, loop=int, kind=int, index=int,
        rows=npy_intp, terms=npy_intp, columns=npy_intp, function=Loop, data=cython.p_void,
    )
    cdef _multiply_matrices(self, x, y)

    @cython.locals(
        a=ndarray, first=npy_intp, end=npy_intp, loop=int, rank=int, rows=npy_intp, terms=npy_intp,
        width=npy_intp, kept=int, axis=int, size=npy_intp, step=npy_intp, result=ndarray,
    )
    cdef reduce(self, x, tuple axes, bint keepdims)

    @cython.locals(item=npy_intp, skipped=npy_intp, row=npy_intp, target=cython.p_char, is_along=bint)
    cdef void _combine(
        self, int loop, char *source, npy_intp step, ndarray result, npy_intp rows, npy_intp terms,
        npy_intp width,
    ) except *

    # A loop may set an exception, as for a negative power of an integer.
    @cython.locals(data=cython.p_void)
    cdef void _run(self, int loop, Grid *grid) except *

    @cython.locals(kind=int)
    cdef int _loop_for(self, ndarray x) noexcept

    @cython.locals(ufunc=Ufunc, loop=int, first=int, last=int)
    cdef int _find(self, int kind) except -2

cdef class QuickUfunc:
    cdef Ufunc _ufunc
    cdef InnerLoops _loops

cpdef bint have_one_shape(ndarray x, ndarray y) except -1

@cython.locals(kind=int, array=ndarray)
cdef _beside(value, other)

@cython.locals(row=npy_intp, index=int)
cdef void _run_rows(void *function, void *data, Grid *grid) noexcept nogil

@cython.locals(
    back=int, size=npy_intp, first=npy_intp, second=npy_intp, item=npy_intp, is_dense=bint,
    is_short=bint,
)
cdef bint _lay_out(ndarray a, ndarray b, int rank, npy_intp *shape, Grid *grid) noexcept

cdef bint _continues(npy_intp first, npy_intp second, npy_intp *steps, npy_intp size) noexcept

@cython.locals(rank=int)
cdef npy_intp _size(ndarray x, int back) noexcept

cdef npy_intp _step(ndarray x, int back) noexcept

@cython.locals(a=ndarray)
cdef bint _is_plain(x) except -1

@cython.locals(
    kind=int, size=npy_intp, count=int, index=npy_intp, doubles=cython.p_double,
    singles=cython.p_float,
)
cdef bint _has_nan(ndarray result) noexcept

@cython.locals(
    kind=int, columns=npy_intp, step=npy_intp, index=npy_intp, value=double,
    doubles=cython.p_double, singles=cython.p_float,
)
cdef bint _has_unbounded_edge(ndarray product) noexcept

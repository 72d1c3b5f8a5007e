cimport cython
from numpy cimport ndarray, npy_intp, ufunc as Ufunc

cdef npy_intp _MAX_SIZE, _MAX_TERMS
cdef object _add

cdef class InnerLoops:
    cdef Ufunc _ufunc
    cdef bint _refuses_nan
    cdef int _single, _double, _integer, _truth

    @cython.locals(
        a=ndarray, b=ndarray, whole=ndarray, part=ndarray, result=ndarray, ufunc=Ufunc, loop=int,
        last=int, size=npy_intp, count=npy_intp, row=npy_intp, start=npy_intp,
    )
    cdef call(self, x, y)

    @cython.locals(
        a=ndarray, first=npy_intp, end=npy_intp, loop=int, rank=int, rows=npy_intp, terms=npy_intp,
        width=npy_intp, kept=int, axis=int, size=npy_intp, result=ndarray,
    )
    cdef reduce(self, x, tuple axes, bint keepdims)

    @cython.locals(item=npy_intp, skipped=npy_intp, row=npy_intp, term=npy_intp, start=cython.p_char)
    cdef void _combine(
        self, int loop, char *source, ndarray result, npy_intp rows, npy_intp terms, npy_intp width
    ) noexcept

    @cython.locals(data=cython.p_void)
    cdef void _run(self, int loop, char **places, npy_intp count, npy_intp *steps) noexcept

    @cython.locals(kind=int)
    cdef int _loop_for(self, ndarray x) noexcept

    @cython.locals(ufunc=Ufunc, loop=int, first=int, last=int)
    cdef int _find(self, int kind) except -2

@cython.locals(a=ndarray, is_even=bint, is_small=bint)
cdef bint _is_plain(x) except -1

@cython.locals(
    kind=int, size=npy_intp, count=int, index=npy_intp, doubles=cython.p_double,
    singles=cython.p_float,
)
cdef bint _has_nan(ndarray result) noexcept

cdef npy_intp _step(ndarray x) noexcept

@cython.locals(added=int, axis=int)
cdef bint _ends_with(ndarray whole, ndarray part) noexcept

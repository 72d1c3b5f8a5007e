cimport cython

from unified._tensor.boxes cimport box, is_plain
from unified._autodiff.rule_plans cimport PlannedBackward
from unified._interface.eager cimport dtype_of, shape_of
from unified._interface.stack cimport Stack
from unified._tensor.access cimport read
from unified._tensor.gate cimport copy, own_handle

cdef object _NOTHING
cdef dict _NO_ATTRS

cdef class _Sums:
    cdef Stack stack
    cdef dict pending, widened

    cdef add(self, serial, term)

@cython.locals(
    stack=Stack, planned=PlannedBackward, records=list, followed=dict, found=dict, pending=dict,
    widened=dict, index=Py_ssize_t,
)
cdef dict _run_records(recording, list seeds, _Sums sums, sources, bint keep)

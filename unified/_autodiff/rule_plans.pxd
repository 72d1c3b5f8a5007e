cimport cython

from unified._interface.direct cimport Memo
from unified._interface.eager cimport context_of, dtype_of, shape_of
from unified._interface.stack cimport Stack, active_stack, others_are_transforming
from unified._tensor.boxes cimport box
from unified._tensor.gate cimport own_handle
from unified._tensor.plans.following cimport Plan, child_of

cdef object _END, _Function

cdef class RulePlan:
    cdef list kept
    cdef Plan plan, adding
    cdef bint consumes

    cdef backward(self, tuple inputs, tuple outputs)
    cpdef applied(self, Stack stack, tuple inputs, tuple outputs, cotangent)

    @cython.locals(index=Py_ssize_t)
    cdef list _residuals(self, tuple inputs, tuple outputs)

cdef class PlannedBackward:
    cdef Plan plan
    cdef list residuals, tensors
    cdef object context

    @cython.locals(stack=Stack, values=list, is_as_recorded=bint)
    cdef run(self, tuple cotangents)

@cython.locals(backward=PlannedBackward)
cdef _planned_backward(Plan plan, list residuals, context)

@cython.locals(node=dict, index=Py_ssize_t)
cpdef RulePlan plan_of_rule(
    Stack stack, rule, name, tuple inputs, dict attrs, tuple outputs, list followed, Memo memo
)

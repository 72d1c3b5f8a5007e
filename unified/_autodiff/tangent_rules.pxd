cimport cython

from unified._autodiff.rule_plans cimport RulePlan, plan_of_rule
from unified._autodiff.tangent_table cimport TangentTable
from unified._interface.direct cimport DirectOperation, Memo, run_operation
from unified._interface.eager cimport context_of, dtype_of, shape_of
from unified._interface.stack cimport Stack, others_are_transforming

cdef object _Undefined, _FLOATS, _COMPLEX
cdef dict _NO_ATTRS

cdef class TangentOperation(DirectOperation):
    cdef TangentTable _table
    cdef Stack _below
    cdef object _op, _rule, _parent
    cdef tuple _ways
    cdef bint _locates

    @cython.locals(
        table=TangentTable, tangents=list, has_tangent=bint, is_complex=bint, is_defined=bint,
        index=Py_ssize_t, outputs=tuple,
    )
    cdef tuple run(self, tuple inputs, dict attrs, Memo memo)

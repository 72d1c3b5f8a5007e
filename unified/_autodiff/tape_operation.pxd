cimport cython

from unified._autodiff.recording cimport Recording
from unified._autodiff.rule_plans cimport RulePlan, plan_of_rule
from unified._interface.stack cimport Stack
from unified._interface.direct cimport DirectOperation, Memo, run_operation

cdef type _ForwardOperation
cdef object _not_differentiable

cdef class TapeOperation(DirectOperation):
    cdef object _context, _parent
    cdef Recording _recording
    cdef Stack _root
    cdef dict _rules
    cdef bint _locates

    @cython.locals(twin=TapeOperation)
    cpdef for_tape(self, context)

    @cython.locals(recording=Recording, serials=list, outputs=tuple, plan=RulePlan)
    cdef tuple run(self, tuple inputs, dict attrs, Memo memo)

"""The records of `unified.scipy.special`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .record import SciPyRecord

_ANY = [-1.3, 0.0, 2.1]
_POSITIVE = [0.3, 1.7, 4.2]
_SHAPES = [2.5, 0.6, 11.0]
_UNIT = [0.2, 0.9, 0.45]
_WHOLE = [0, 1, 3]
_COMPLEX = [0.6 + 0.5j, -1.4 - 0.8j]
_EDGES = [-np.inf, -2.0, 0.0, 1e-30, 1.0, 30.5, np.inf, np.nan]


def _elementwise(names: str, *smooth: Sequence[Any], edges: Sequence[Any] = _EDGES) -> None:
    """Record functions whose last argument also takes each of `edges`."""
    at_edges = [(*[np.asarray(x)[-1] for x in smooth[0][:-1]], edges)]
    for name in names.split():

        def use(sp: Any, *args: Any, name: str = name) -> Any:
            result = getattr(sp.special, name)(*args)
            return np.stack(result) if isinstance(result, tuple) else result

        SciPyRecord(f"scipy.special.{name}", use, smooth, at_edges, is_elementwise=True)


def _in_last(names: str, fixed: Sequence[Any], *smooth: Any) -> None:
    """Record functions that differentiate in their last argument only."""
    for name in names.split():

        def use(sp: Any, x: Any, name: str = name) -> Any:
            return getattr(sp.special, name)(*fixed, x[:, None])

        cases = [(x,) for x in smooth]
        SciPyRecord(f"scipy.special.{name}", use, cases, [([0.0, 30.5],)], is_elementwise=True)


_elementwise("expit log_expit softplus expm1 exprel cosm1 exp2 exp10", [_ANY])
_elementwise("logit erfinv erfcinv ndtri", [_UNIT])
_elementwise("entr log1p cbrt", [_POSITIVE])
_elementwise("xlogy xlog1py rel_entr kl_div huber", [_SHAPES, _POSITIVE])
_elementwise("boxcox boxcox1p", [_POSITIVE, _ANY], edges=[0.0, 1e-30, np.nan])

_elementwise("gamma rgamma loggamma psi", [_POSITIVE], [_COMPLEX])
_elementwise("gammaln gammasgn factorial", [_POSITIVE])
_elementwise("beta betaln", [_SHAPES, _POSITIVE], edges=[-2.5, 0.0, 1e-30, 1e9, np.nan])
_elementwise("binom poch", [_SHAPES, _POSITIVE])
_elementwise("comb", [_SHAPES, _POSITIVE])
_in_last("polygamma", [_WHOLE], _POSITIVE)
_in_last("zeta", [[1.5, 4.0]], _POSITIVE)
SciPyRecord(
    "scipy.special.multigammaln", lambda sp, a: sp.special.multigammaln(a, 3), [([1.2, 5.0],)]
)

_elementwise("gammainc gammaincc chdtr chdtrc", [_SHAPES, _POSITIVE])
_elementwise("gammaincinv gammainccinv", [_SHAPES, _UNIT])
_elementwise("betainc betaincc betaincinv betainccinv", [_SHAPES, _POSITIVE, _UNIT])
_elementwise("stdtr", [_SHAPES, _ANY])

_elementwise("erf erfc ndtr log_ndtr erfcx erfi dawsn wofz fresnel airy", [_ANY], [_COMPLEX])
_elementwise("ndtri_exp", [[-0.1, -900.0]])
_elementwise("voigt_profile", [_ANY, _UNIT, _SHAPES])

_elementwise("j0 j1 i0 i1", [_ANY])
_elementwise("i0e i1e", [[-1.3, 2.1, 150.0]])
_elementwise("y0 y1 k0 k1 k0e k1e", [_POSITIVE])
_in_last("jv iv jvp ivp spherical_jn spherical_in", [_WHOLE], _ANY, _COMPLEX)
_in_last("yv kv ive kve hankel1 hankel2 yvp kvp", [[0.0, 1.5]], _POSITIVE, _COMPLEX)
_in_last("yn kn expn spherical_yn spherical_kn", [_WHOLE], _POSITIVE)

_elementwise("expi exp1 sici lambertw", [_POSITIVE], [_COMPLEX])
_elementwise("ellipk ellipe", [[-3.0, 0.0, 0.7]])
_in_last("hyp1f1", [[-1.0, 0.7], 1.5], _ANY, _COMPLEX)
_in_last("hyp2f1", [[-1.0, 0.7], 1.2, 2.5], [-1.3, 0.0, 0.6], _COMPLEX)
_in_last("eval_legendre eval_chebyt eval_hermite eval_laguerre", [_WHOLE], [-1.0, 0.0, 0.7])

_LOGITS = [[0.5, -1.0, 2.0], [0.3, 0.3, -4.0]]
SciPyRecord("scipy.special.softmax", lambda sp, x: sp.special.softmax(x), [(_LOGITS,)])
SciPyRecord("scipy.special.log_softmax", lambda sp, x: sp.special.log_softmax(x, 1), [(_LOGITS,)])
SciPyRecord(
    "scipy.special.logsumexp",
    lambda sp, a, b: np.stack(
        [*sp.special.logsumexp(a, 1, b, return_sign=True), sp.special.logsumexp(a, 1)]
    ),
    [(_LOGITS, [-3.0, 0.5, 0.0])],
    [([[-np.inf, 1.0, np.inf], [0.0, 0.0, 9.0]], [1.0, -1.0, 0.0])],
)

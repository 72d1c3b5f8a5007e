"""Calls of NumPy and SciPy, as expressions that run on arrays and on tensors alike."""

import numpy as np

_rng = np.random.default_rng(4)
_normal = _rng.standard_normal
_root = _normal((3, 3))

INPUTS = {
    "s": np.array(0.7),
    "u": _normal(3),
    "v": _normal(5),
    "w": _normal(5),
    "k": _normal(4),
    "p": _rng.uniform(0.1, 0.9, 5),  # positive, and below 1
    "q": _rng.uniform(0.1, 0.9, 5),
    "up": np.array([-1.0, -0.3, 0.2, 1.4, 2.9]),
    "m": _normal((3, 4)),
    "n": _normal((3, 4)),
    "t": _normal((2, 3, 4)),
    "sq": _normal((3, 3)),
    "spd": _root @ _root.T + np.eye(3),
    "holes": np.where([[0, 1, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0]], np.nan, _normal((3, 4))),
    "odd": np.array([np.nan, np.inf, -np.inf, 1.5, -2.25]),
    "z": _normal(4) + 1j * _normal(4),
    "zm": _normal((3, 4)) + 1j * _normal((3, 4)),
    "i": np.array([2, 0, 1, 2, 4]),
    "j": np.array([3, -2, 5, -7, 1]),
    "mask": np.array([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 1]], bool),
}


def _lines(text):
    return [case.strip() for line in text.split("\n") for case in line.split(";") if case.strip()]


def _each(template, names):
    return [template.replace("?", name) for name in names.split()]


# fmt: off
UFUNCS = [
    *_each("np.?(v)", """abs arcsinh arctan cbrt ceil cos cosh deg2rad degrees exp exp2 expm1 fabs
        floor frexp modf negative positive rad2deg radians reciprocal rint sign signbit sin sinh
        square tan tanh trunc"""),
    *_each("np.?(p)", "arccos arcsin arctanh log log10 log1p log2 sqrt"),
    *_each("np.?(odd)", "isfinite isinf isnan"),
    *_each("np.?(v, w)", """add arctan2 copysign divide divmod equal floor_divide fmax fmin fmod
        greater greater_equal heaviside hypot less less_equal logaddexp logaddexp2 matmul maximum
        minimum multiply nextafter not_equal remainder subtract vecdot"""),
    *_each("np.?(j, i)", """bitwise_and bitwise_or bitwise_xor left_shift logical_and
        logical_or logical_xor right_shift float_power"""),
    *_each("np.?(odd, v)", "fmax fmin"),
    *_each("np.?(v, 2)", "fmax fmod logaddexp2 float_power heaviside"),
    *_each("special.?(v)", """cbrt cosm1 erf erfc exp10 exp2 expit expm1 exprel gamma gammaln
        gammasgn log_expit log_ndtr ndtr psi rgamma"""),
    *_each("special.?(p)", "entr erfcinv erfinv log1p logit ndtri"),
    *_each("special.?(p, q)", "beta betaln boxcox boxcox1p kl_div rel_entr xlog1py xlogy"),
    *_lines("""
        np.arccosh(p + 1); np.power(p, v); np.conjugate(z); np.invert(j); np.fmod(j, i - 3)
        np.logical_not(i)
        np.ldexp(v, j); np.matvec(m, k); np.vecmat(z, zm.T); special.huber(p, v)
        special.ndtri(p / 100); special.beta(v, p); special.betaln(p + 1e7, q)
        np.add(v, 1, dtype=complex); np.divide(i, 2, dtype=np.float32); np.vecdot(m, n, axis=0)
        np.multiply(i, 0.5, dtype=int, casting='unsafe'); np.exp2(i, dtype=np.float32)
        np.log(m, out=np.zeros_like(m), where=m > 0); np.add(k, 1, m.copy())
        np.modf(v, out=(None, v.copy())); np.sum(m, 0, None, k.copy()); np.dot(m, k, out=u.copy())
        np.add.reduce(m); np.add.reduce(array=m, axis=None, where=mask, initial=2)
        np.multiply.reduce(t, (0, 2), keepdims=True); np.maximum.reduce(m, 1); np.fmin.reduce(holes)
        np.subtract.reduce(m, 1); np.divide.reduce(m, initial=2); np.logaddexp.reduce(t, (1, 2))
        np.hypot.reduce(m[:1]); np.logical_xor.reduce(mask, 1); np.bitwise_and.reduce(j[:0])
        np.add.accumulate(m); np.multiply.accumulate(m, 1); np.maximum.accumulate(v)
        np.logaddexp.accumulate(m, 1); np.subtract.accumulate(m); np.logical_or.accumulate(mask)
        np.subtract.outer(u, m); special.xlogy.outer(u, p); np.add.outer(v, 2.0)
    """),
]

_REDUCTIONS = "sum prod max min amax amin mean std var median ptp argmax argmin"
_SKIPPING = "nansum nanprod nanmax nanmin nanmean nanstd nanvar nanmedian nanargmax nanargmin"
REDUCTIONS = [
    *_each("np.?(t)", _REDUCTIONS),
    *_each("np.?(a=t, axis=-2, keepdims=True)", _REDUCTIONS),
    *_each("np.?(holes)", f"{_SKIPPING} nancumsum nancumprod"),
    *_each("np.?(holes, 1, keepdims=True)", _SKIPPING),
    *_each("np.?(m, 1, where=mask, initial=0.5)", "sum prod max min"),
    *_each("np.?(holes, 0, where=mask, initial=0.5)", "nansum nanprod nanmax nanmin"),
    *_each("np.?(t, (0, 2), where=mask)", "mean std var nanmean nanvar"),
    *_each("np.?(j, None, np.float32)", "sum prod mean std var cumsum cumprod"),
    *_each("np.?(m, 1, None, None, 1, True)", "std var nanstd nanvar"),
    *_each("np.?(mask, 0)", "any all count_nonzero"),
    *_each("np.?(m > 0, axis=1, where=mask)", "any all"),
    *_each("np.?(m)", "cumsum cumprod"),
    *_each("np.?(m, axis=1, include_initial=True)", "cumulative_sum cumulative_prod"),
    *_each("np.quantile(t, [0.05, 0.3, 0.97], 2, method='?')", """linear lower higher nearest
        midpoint hazen weibull median_unbiased normal_unbiased interpolated_inverted_cdf"""),
    *_lines("""
        np.max(m[:0], 0, initial=s); np.sum(v, initial=s); np.median(t, (0, 2)); np.median(holes, 1)
        np.std(m, 0, mean=k[None], correction=1); np.var(zm, 1, where=mask); np.cumsum(s)
        np.quantile(v, 0.3); np.quantile(m, p, 1, keepdims=True); np.quantile(holes, 0.4, 1)
        np.percentile(t, [[0, 35], [80, 100]], (0, 1)); np.percentile(v, 50); np.quantile(j, 1)
        np.nanquantile(holes, [0.2, 0.9], 1); np.nanpercentile(holes, 30)
        np.average(m); np.average(m, 1, returned=True); np.average(v, weights=p, returned=True)
        np.average(t, (2, 1), n.T + 4, keepdims=True); np.average(m, axis=0, weights=[1, 2, 3])
        np.cov(m); np.cov(v); np.cov(v, w, bias=True); np.cov(m, n, rowvar=False, ddof=2)
        np.cov(zm); np.cov(v, w, fweights=i, aweights=p); np.cov(m[:1], rowvar=False, ddof=0)
        np.corrcoef(m); np.corrcoef(v, w); np.corrcoef(v); np.corrcoef(zm, rowvar=False)
    """),
]

ELEMENTWISE = _lines("""
    np.real(z); np.imag(z); np.imag(v); np.angle(z); np.angle(v, deg=True); np.real_if_close(v)
    np.round(v, 1); np.around(a=v); np.fix(v * 3); np.sinc(v); np.sinc(z); np.sinc(v / 50)
    np.clip(v, -0.5, 0.5); np.clip(v, None, w); np.clip(v, min=s); np.clip(0.2, a_min=v, a_max=3)
    np.nan_to_num(odd, nan=2, posinf=5, neginf=-4); np.nan_to_num(odd)[1:3]
    np.nan_to_num(zm + holes); np.where(mask, m, k); np.where(v > 0, v, 0.0)
    np.select([v > 0, w > 0], [v, 2.0], default=-1)
    np.piecewise(v, [v < -0.5, v > 0.5], [np.sin, 2, lambda x: x**2])
    np.piecewise(v, v > 0, [np.exp]); np.isposinf(odd); np.isneginf(odd); np.isreal(z)
    np.iscomplex(z); np.isclose(v, w, 0.5, 0.4); np.isclose(odd, odd, equal_nan=True)
    np.isclose(odd, 1.5)
""")

SHAPES = _lines("""
    np.reshape(t, (4, -1)); np.reshape(t, shape=(4, -1), order='F'); np.ravel(t); np.ravel(t, 'F')
    np.resize(v, (3, 4)); np.expand_dims(m, (0, 2)); np.squeeze(t[:1]); np.squeeze(t[:1, :1], 1)
    np.atleast_1d(s); np.atleast_1d(v); np.atleast_2d(s, v, t); np.atleast_3d(s, v, m, t)
    np.transpose(t); np.transpose(t, (1, 0, 2)); np.matrix_transpose(t); np.swapaxes(t, 0, -1)
    np.moveaxis(t, source=0, destination=2); np.rollaxis(t, 2); np.rollaxis(t, 0, 3)
    np.rollaxis(t, 0, -1); np.flip(t, 1); np.flipud(m); np.fliplr(m); np.rot90(m); np.rot90(t, 2)
    np.rot90(t, -1, (2, 1)); np.roll(m, 2, 1); np.tile(A=m, reps=(2, 1)); np.repeat(m, 2)
    np.repeat(m, [1, 0, 2], axis=0); np.pad(m, 1); np.pad(m, (1, 2), 'reflect')
    np.pad(v, 2, constant_values=s); np.broadcast_to(k, (3, 4)); np.broadcast_arrays(k, m)
    np.concatenate([m, n]); np.concatenate((m, np.ones((3, 1))), 1)
    np.concatenate([m, 2.0], axis=None); np.concatenate([i, j], dtype=np.float32); np.concatenate(t)
    np.stack([m, n], axis=-1); np.stack([s, 1.0]); np.vstack([k, m]); np.hstack([s, v, 1])
    np.hstack((m, n)); np.dstack([m, n]); np.column_stack([u, m]); np.append(m, 1.0)
    np.append(m, [k], axis=0); np.block([v]); np.block([[sq, m], [np.zeros(3), k]])
    np.block([s, v, 2]); np.block([[[s]], [[s]]])
    np.split(m, 2, 1); np.array_split(v, 3); np.array_split(m, [1, 3], axis=1)
    np.unstack(m, axis=1); np.vsplit(m, [1]); np.hsplit(m, 2); np.hsplit(k, 2); np.dsplit(t, 2)
    np.apply_along_axis(np.sum, 0, m)
    np.apply_along_axis(lambda x, y: np.outer(x, y), 1, t, [1, 2])
    np.diag(v); np.diag(u, -2); np.diag(m, 1); np.diagflat(m[:2, :2], 1); np.diagonal(t, 1, 2, 0)
    np.diagonal(m, 5); np.trace(m); np.trace(t, -1, 1, 2); np.tril(m); np.triu(m=t, k=1)
    np.take(m, i); np.take(m, [5, -7], 1, mode='wrap'); np.take(m, j, axis=0, mode='clip')
    np.take(v, 1); np.take_along_axis(m, np.argsort(n), 1); np.choose(i % 3, [v, w, p])
    np.choose(j, [v, w], mode='clip'); np.compress([0, 1, 1], m, axis=0); np.extract(np.eye(3), sq)
    np.delete(m, 1, 0); np.delete(m, slice(2, 9, 3)); np.insert(m, 1, u, axis=1)
    np.insert(v, [0, 2, 2], u); np.insert(m, 3, 9)
    np.lib.stride_tricks.sliding_window_view(m, (2, 3)); np.unravel_index(i, (2, 3))
    np.unravel_index(i, (2, 3), 'F'); np.ix_(i, j)
    np.sort(m); np.sort(m, axis=None); np.argsort(m, 0, kind='stable'); np.lexsort((v, i))
    np.partition(v, 2)[2]; np.take_along_axis(m, np.argpartition(m, [1, 3]), 1)[:, 1]
    np.searchsorted(up, v, side='right'); np.digitize(v, up); np.digitize(up, up[::-1], right=True)
    np.isin(j, i, invert=True); np.bincount([1, 0, 1, 3, 1], v, 6)
    np.copy(m); np.astype(i, np.float32); np.zeros_like(m); np.ones_like(m, int, shape=(2,))
    np.full_like(m, s); np.empty_like(m[:0]); np.full((2, 3), u, like=u)
    np.array([s, 2 * s], ndmin=2, like=v); np.asarray([v, w], like=v); np.asanyarray(v, like=v)
    np.zeros(2, like=v); np.ones((2, 1), int, like=v); np.empty(0, like=v); np.eye(2, 3, 1, like=v)
    np.linspace(s, 3, 4); np.linspace(u, 2.0, 4, False, True, axis=1); np.logspace(s, 2, 4)
    np.logspace(0, 1, 3, base=p, axis=-1); np.geomspace(p, 5, 4); np.geomspace(-s, -9, 3, False)
    np.meshgrid(u, v); np.meshgrid(u, v, k, sparse=True); np.meshgrid(u, v, indexing='ij')
    written(np.copyto, m, k); written(np.copyto, m, 0, where=mask); written(np.put, m, i[1:], u)
    written(np.putmask, m, mask, v); written(np.fill_diagonal, m, u)
    written(np.fill_diagonal, m.T, 0)
    written(np.put_along_axis, m, np.argmax(n, 1, keepdims=True), s, 1); written(np.add.at, v, i, w)
    written(np.subtract.at, m, (i % 3, 0), s); written(np.nan_to_num, holes, copy=False)
""")

MATHEMATICS = [
    *_each("np.convolve(k, v, '?')", "full same valid"),
    *_each("np.correlate(z, v, '?')", "full same valid"),
    *_each("np.correlate(v, z, '?')", "full same valid"),
    *_each("np.fft.?(zm, 5, 0, 'ortho')", "fft ifft irfft hfft"),
    *_each("np.fft.?(a=m)", """fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn
        rfftn irfftn"""),
    *_each("np.fft.?(t, (3, 2), (2, 0), 'forward')", "fft2 ifftn rfftn irfft2"),
    *_each("np.fft.?(m, axes=0)", "fftshift ifftshift"),
    *_each("np.linalg.?(a=spd)", "det slogdet inv pinv eigvalsh"),
    *_each("np.linalg.?(m)", """norm vector_norm matrix_norm svdvals matrix_rank cond pinv trace
        diagonal matrix_transpose"""),
    *_each("np.linalg.norm(m, ?)", "1 -2 np.inf 'fro' 'nuc'"),
    *_each("np.linalg.cond(sq, ?)", "1 -2 'fro'"),
    *_lines("""
        np.dot(v, w); np.dot(m, k); np.dot(a=u, b=t); np.dot(t, m.T); np.dot(sq, t); np.dot(m, 2.0)
        np.inner(t, m); np.inner(s, m); np.vdot(zm, m); np.outer(m, u); np.tensordot(t, m)
        np.tensordot(t, m, axes=(1, 0)); np.einsum('ijk,jk->ki', t, m, optimize=True)
        np.einsum(m, [0, 1], k, [1], dtype=complex); np.kron(m, sq); np.kron(u, t); np.kron(s, u)
        np.cross(u, sq); np.cross(m, n, axis=0); np.cross(m, u, axisa=0, axisc=0)
        np.convolve(v, u); np.convolve(s, v); np.correlate(v, w); np.convolve(i, j, 'same')
        np.diff(m, 2); np.diff(m, axis=0, prepend=0); np.ediff1d(m, to_end=s, to_begin=[1, 2])
        np.gradient(v); np.gradient(t, s); np.gradient(m, 2, up[1:], edge_order=2)
        np.gradient(v, up); np.gradient(m, 0.5, axis=0, edge_order=2); np.trapezoid(v)
        np.trapezoid(m, u, axis=0); np.trapezoid(t, m); np.trapezoid(m, dx=s); np.unwrap(m * 5)
        np.unwrap(m, axis=0, period=1.5); np.interp(m, up, v)
        np.interp(3 * v, up, w, left=s, right=9); np.interp(0.5, up[1:], z)
        np.interp(m, up, v, period=2.2); np.interp(v, up[:1], w[:1])
        np.polyval(u, m); np.polyval([1, 2, 3], s); np.polyval(u, 2.0); np.polyadd(u, v)
        np.polysub(v, s); np.polyder(v, 2); np.polyint(u); np.polyint(u, 2, [1, 2]); np.vander(u)
        np.vander(v, 3, True); np.polyfit(up, v, 2); np.polyfit(up[1:], m.T, 1, w=p[1:])
        np.linalg.cholesky(spd); np.linalg.cholesky(spd, upper=True); np.linalg.solve(sq, u)
        np.linalg.solve(a=sq, b=t); np.linalg.matrix_power(sq, -2); np.linalg.norm(t, 3, 1, True)
        np.linalg.pinv(m, 0.5); np.linalg.pinv(m, rtol=None); np.linalg.matrix_rank(A=m, tol=1.0)
        magnitudes(np.linalg.qr(m.T)); abs(np.linalg.qr(m, 'r'))
        magnitudes(np.linalg.eigh(spd, 'U')); magnitudes(np.linalg.svd(m, full_matrices=False))
        np.linalg.svd(m, compute_uv=False); np.sort(abs(np.linalg.eigvals(sq)))
        np.sum(abs(np.linalg.eig(sq).eigenvectors) ** 3, 1)
        np.linalg.lstsq(m.T, k); np.linalg.lstsq(m, sq, rcond=None); np.linalg.lstsq(m.T, n.T, -1)
        np.linalg.multi_dot([u, m, n.T, sq]); np.linalg.multi_dot([sq, m, k])
        np.linalg.cross(u, sq); np.linalg.outer(u, v); np.linalg.matmul(sq, m)
        np.linalg.vecdot(m, k); np.linalg.tensordot(t, m, axes=2)
        np.linalg.tensorinv(spd.reshape(3, 1, 3))
        np.linalg.tensorsolve(sq.reshape(3, 3, 1), u, axes=(0,))
    """),
]

METHODS = [
    *_each("t.?()", """sum mean max min prod std var any all argmax argmin argsort cumsum cumprod
        ravel flatten squeeze conj conjugate round diagonal trace copy"""),
    *_each("t.?(1, keepdims=True)", "sum mean max min prod std var any all argmax argmin"),
    *_lines("""
        z.real; z.imag; v.imag; m.flat[::5]; z.conj(); t.flatten('F'); t.swapaxes(0, 2); m.dot(k)
        t.sum(0, None, None, True); m.sum(where=mask, initial=1); j.mean(dtype=np.float32)
        m.max(0, None, True, initial=0); m.min(1, where=mask, initial=0); m.std(ddof=1)
        v.clip(-1, 0); v.clip(max=s); v.round(decimals=1); m.take([0, 2], axis=1); v.repeat(2)
        up.searchsorted(v); v[v.argpartition(1)][1]; t.reshape(6, 4, order='F'); m.copy(order='C')
        divmod(v, p); divmod(2, p)
        i.astype(float, order='K', casting='safe', subok=True, copy=False); round(v[0], 1)
        written(lambda x: x.sort(0), m); written(lambda x: x.fill(s), m)
    """),
]
# fmt: on

TRACEABLE = [*UFUNCS, *REDUCTIONS, *ELEMENTWISE, *SHAPES, *MATHEMATICS, *METHODS]

# The shape or the dtype of the result depends on values.
UNTRACEABLE = _lines("""
    np.where(mask); np.nonzero(mask); mask.nonzero(); np.flatnonzero(i); np.argwhere(mask)
    np.compress(v > 0, w); np.extract(mask, m); np.delete(v, i); np.insert(v, i, w)
    np.trim_zeros(v * [0, 1, 0, 1, 0]); np.trim_zeros(v * [0, 1, 0, 1, 0], 'b'); np.bincount(i)
    np.bincount(i, weights=v); np.unique(v); np.unique(i, True, True, True); np.unique(holes)
    np.unique(m[[2, 0, 2]], return_inverse=True, axis=0); np.unique_all(i); np.unique_counts(i)
    np.unique_inverse(i); np.sort(np.unique_values(i)); np.union1d(v, m); np.setdiff1d(j, i)
    np.real_if_close(v + 0j); np.real_if_close(z); np.ix_(mask[0], i)
""")

# These give Python's own values, or arrays that depend on a shape alone.
QUESTIONS = _lines("""
    np.shape(m); np.shape(a=m); np.ndim(t); np.size(t); np.size(t, -1); np.iscomplexobj(z)
    np.isrealobj(z); np.result_type(i, v, np.float32, 1j); np.can_cast(v, np.float32)
    np.common_type(v, z); np.diag_indices_from(sq); np.tril_indices_from(m, 1)
    np.triu_indices_from(m); np.einsum_path('ij,j', m, k); m.itemsize; zm.nbytes
""")

# A Python bool, but while tracing a tensor.
VERDICTS = _lines("""
    np.allclose(v, v + 1e-9); np.allclose(v, w); np.allclose(odd, odd, equal_nan=True)
    np.array_equal(v, v); np.array_equal(v, k); np.array_equal(odd, odd)
    np.array_equal(odd, odd, True); np.array_equiv(v, [v, v]); np.array_equiv(v, k)
""")

"""`scipy.linalg`: matrix functions, factorisations, solvers and structured matrices."""

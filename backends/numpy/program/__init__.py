"""Running a graph as a straight-line NumPy program: the reference for all compiled code."""

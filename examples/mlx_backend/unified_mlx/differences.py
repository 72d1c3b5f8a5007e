"""The faults of MLX that the kernels do not mend, for the conformance suite."""

KNOWN_DIFFERENCES = {
    "log1p:*:complex64": (
        "MLX's complex log1p has an infinite real part where the magnitude of the input is beyond "
        "the largest float32, as for 3e38 + 3e38j."
    ),
}

"""Where this backend differs from NumPy and cannot be mended, as the conformance suite sees it."""

KNOWN_DIFFERENCES = {
    "*:subnormals": "XLA runs with the processor set to take subnormal numbers for zero.",
    "add:constants": "XLA drops the addition of a constant 0, so -0.0 + 0 stays -0.0.",
}

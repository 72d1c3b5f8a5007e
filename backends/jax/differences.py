"""Where this backend differs from NumPy and cannot be mended, as the conformance suite sees it."""

KNOWN_DIFFERENCES = {
    "*:subnormals": "XLA runs with the processor set to take subnormal numbers for zero.",
}

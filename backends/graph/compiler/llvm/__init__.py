"""The last stage: loops as LLVM's text, and that as machine code."""

"""What a backend implements, and the stack of contexts that decides where an op runs."""

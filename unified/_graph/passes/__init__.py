"""Rules that make a graph cheaper without changing a result, and the loop that applies them."""

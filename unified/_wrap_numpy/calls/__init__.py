"""What runs when a wrapped program calls something, or reaches into an object."""

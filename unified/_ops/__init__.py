"""The array namespace. Its functions convert arguments, and then call `dispatch`."""

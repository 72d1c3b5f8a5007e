"""The built-in backends. Each subpackage has a `create()`, which `get_backend` calls once."""

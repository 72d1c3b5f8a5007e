"""The ops that backends implement, each with its one shape and dtype rule."""

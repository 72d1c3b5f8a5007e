"""`python -m unified`, which is the same as the `unified` command."""

from unified._cli import main

if __name__ == "__main__":
    raise SystemExit(main())

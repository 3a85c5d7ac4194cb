"""`python -m continual_re.scripts` is the `continual-re` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())

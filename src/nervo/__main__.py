"""`python -m nervo` is the `nervo` command."""

import sys

from nervo.cli import main

if __name__ == "__main__":
    sys.exit(main())

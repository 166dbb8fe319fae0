"""`python -m stochad`."""

import sys

from stochad.cli import main

if __name__ == "__main__":
    sys.exit(main())

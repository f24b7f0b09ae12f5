"""`python -m liftworks`."""

from liftworks.cli import main

if __name__ == "__main__":
    main()

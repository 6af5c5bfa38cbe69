"""`python -m fsa`."""

from fsa.cli import main

if __name__ == "__main__":
    main()

"""`python -m pcaseg`."""

from pcaseg.cli import main

if __name__ == "__main__":
    main()

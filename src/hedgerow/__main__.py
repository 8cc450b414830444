"""`python -m hedgerow` is the `hedgerow` command."""

from hedgerow.cli.main import main

if __name__ == "__main__":
    main()

"""`python -m hastcw`, which is also how torchrun starts the command line."""

from hastcw.cli.app import main

if __name__ == "__main__":
    main()

"""`python -m rosenblatt`, for when pip's folder of commands is not on the path."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="rosenblatt")

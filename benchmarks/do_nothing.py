"""The peer of the whole command: a flow that imports Great Expectations and does nothing."""

import sys

import great_expectations  # noqa: F401
from prefect import flow


@flow
def nothing():
    pass


if __name__ == "__main__":
    nothing.serve("nothing") if sys.argv[1:] == ["serve"] else nothing()

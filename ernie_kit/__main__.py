"""`python -m ernie_kit`."""

from ernie_kit.cli.app import main

main()

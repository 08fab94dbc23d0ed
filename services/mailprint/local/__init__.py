"""The whole system on one machine, with no root and no Docker: what `mailprint up` runs."""

"""The public contract: what sorters send and what the services answer."""

"""The fine match: lays stored ink over the query and measures what differs. Nothing here decides."""

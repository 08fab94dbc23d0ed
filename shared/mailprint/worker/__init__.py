"""The loop that ingest and matcher share: a message in, its event out, and only then the ack."""

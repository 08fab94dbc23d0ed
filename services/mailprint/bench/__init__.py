"""Measures a private system under simulated mail: latency, throughput and memory."""

"""What operators see: the state of the system, an HTTP API, and a web page on it."""

"""RabbitMQ: the topology, a connection, and the loop that answers a queue."""

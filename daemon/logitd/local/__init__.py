"""Real Apache Kafka and Redis on loopback, for `logitd local`, the demo and the tests."""

"""The monitor under the load of the reference site, on Apache Kafka and PostgreSQL."""

# An Apache Kafka broker, as jars.
maven

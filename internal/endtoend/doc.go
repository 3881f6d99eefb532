// Package endtoend tests "roster run" as a process, through Kafka, HTTP and the
// other verbs. Kafka is kfake, an in-process stand-in, unless ROSTER_TEST_KAFKA
// is "real"; then the same tests start a broker with scripts/start-kafka.
package endtoend

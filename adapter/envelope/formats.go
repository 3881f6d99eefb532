package envelope

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/valyala/fastjson"
)

var (
	truncation = regexp.MustCompile(`(?is)^(\s|/\*.*?\*/)*truncate\s`)
	dropping   = regexp.MustCompile(`(?is)^(\s|/\*.*?\*/)*(drop\s+table\s|alter\s+table\s.*\b(truncate|drop)\s+partition\s)`)
)

func text(v *fastjson.Value, keys ...string) string { return string(v.GetStringBytes(keys...)) }

func canal(message *fastjson.Value) (c change, err error) {
	c.table, c.time = tableName{database: text(message, "database"), table: text(message, "table")}, time.UnixMilli(message.GetInt64("es"))
	c.rows, c.old = message.GetArray("data"), message.GetArray("old")
	switch kind := strings.ToUpper(text(message, "type")); {
	case kind == "" || !message.Exists("isDdl") && c.rows == nil:
		err = errors.New("not a Canal flat message: it lacks type, or both data and isDdl")
	case kind == "TRUNCATE" || message.GetBool("isDdl") && truncation.Match(message.GetStringBytes("sql")):
		c.action = truncate
	case message.GetBool("isDdl") && dropping.Match(message.GetStringBytes("sql")):
		c.action = drop
	case message.GetBool("isDdl") || kind == "QUERY":
	case kind == "INSERT" || kind == "INIT":
		c.action = insert
	case kind == "UPDATE":
		c.action = update
	case kind == "DELETE":
		c.action = remove
	default:
		err = fmt.Errorf("the type %.40q is not one of Canal's", kind)
	}
	return c, err
}

func maxwell(message *fastjson.Value) (c change, err error) {
	c.table, c.time = tableName{database: text(message, "database"), table: text(message, "table")}, time.Unix(message.GetInt64("ts"), 0)
	c.rows, c.old = []*fastjson.Value{message.Get("data")}, []*fastjson.Value{message.Get("old")}
	switch kind := text(message, "type"); {
	case kind == "insert" || kind == "bootstrap-insert":
		c.action = insert
	case kind == "update":
		c.action = update
	case kind == "delete":
		c.action = remove
	case dropping.Match(message.GetStringBytes("sql")):
		c.action = drop
	case strings.HasPrefix(kind, "bootstrap-") || strings.HasPrefix(kind, "table-") || strings.HasPrefix(kind, "database-") || kind == "heartbeat":
	default:
		err = fmt.Errorf("the type %.40q is not one of Maxwell's", kind)
	}
	return c, err
}

// payloadOf unwraps what Kafka Connect has given a schema.
func payloadOf(message *fastjson.Value) *fastjson.Value {
	if message.Exists("schema") && message.Exists("payload") {
		return message.Get("payload")
	}
	return message
}

func debezium(message *fastjson.Value) (c change, err error) {
	if c.schema, message = message.Get("schema"), payloadOf(message); isNull(message) {
		return c, nil
	}
	source := message.Get("source")
	c.table = tableName{text(source, "db"), text(source, "schema"), text(source, "table")}
	// Rows of a snapshot may have no time in the database.
	c.time = time.UnixMilli(cmp.Or(source.GetInt64("ts_ms"), message.GetInt64("ts_ms")))
	c.rows, c.old = []*fastjson.Value{message.Get("after")}, []*fastjson.Value{message.Get("before")}
	switch op := text(message, "op"); {
	case op == "t" || op == "" && truncation.Match(message.GetStringBytes("ddl")):
		c.action = truncate
	case op == "m" || op == "" && (message.Exists("ddl") || message.Exists("tableChanges") || isBookkeeping(message)):
	case op == "" || source == nil:
		err = errors.New("not a Debezium envelope: it lacks op or source")
	case op == "c" || op == "r":
		c.action = insert
	case op == "u":
		c.action = update
	case op == "d":
		c.action, c.rows = remove, c.old
	default:
		err = fmt.Errorf("the op %.40q is not one of Debezium's", op)
	}
	return c, err
}

// isBookkeeping knows heartbeats and the bounds of transactions.
func isBookkeeping(message *fastjson.Value) bool {
	status := text(message, "status")
	return message.Exists("ts_ms") && message.GetObject().Len() == 1 || (status == "BEGIN" || status == "END") && message.Exists("event_count")
}

// decimalScale finds a column that Debezium's schema says is a decimal in bytes.
func decimalScale(schema *fastjson.Value, column string) (scale string, found bool) {
	for _, image := range schema.GetArray("fields") {
		if name := image.GetStringBytes("field"); string(name) != "after" {
			continue
		}
		for _, field := range image.GetArray("fields") {
			if string(field.GetStringBytes("name")) == "org.apache.kafka.connect.data.Decimal" && strings.EqualFold(text(field, "field"), column) {
				return text(field, "parameters", "scale"), true
			}
		}
	}
	return "", false
}

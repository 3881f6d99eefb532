package frontend

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/roster/roster/standin/internal/dialect"
	"github.com/roster/roster/standin/internal/store"
	"github.com/roster/roster/standin/internal/wire"
)

// maxDeleteList is Doris's max_allowed_in_element_num_of_delete.
const maxDeleteList = 1024

var nameFormat = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_-]{0,63}$`)

func (e *execution) create(create dialect.Create) error {
	if create.Table == "" {
		if !nameFormat.MatchString(create.Database) {
			return store.Errorf("Incorrect database name '%s'", create.Database)
		}
		if !e.cluster.CreateDatabase(create.Database) && !create.IfNotExists {
			return store.Errorf("Can't create database '%s'; database exists", create.Database)
		}
	}
	db, err := e.statement.Touch(create.Database)
	if err != nil || create.Table == "" {
		return err
	}
	if !nameFormat.MatchString(create.Table) {
		return store.Errorf("Incorrect table name '%s'. Table name regex is '%s'", create.Table, nameFormat)
	}
	schema, err := store.NewSchema(create.Definition)
	if err == nil && !db.CreateTable(create.Table, schema) && !create.IfNotExists {
		return store.Errorf("Table '%s' already exists", create.Table)
	}
	return err
}

func (e *execution) drop(drop dialect.Drop) error {
	db, err := e.statement.Touch(drop.Database)
	switch {
	case drop.Table == "":
		if !e.cluster.DropDatabase(drop.Database) && !drop.IfExists {
			return store.Errorf("Can't drop database '%s'; database doesn't exist", drop.Database)
		}
	case err != nil:
		return err
	case !db.DropTable(drop.Table) && !drop.IfExists:
		return store.Errorf("Unknown table '%s' in %s", drop.Table, drop.Database)
	}
	return nil
}

// write commits, in one transaction, the rows that produce returns.
func (e *execution) write(name dialect.TableName, label string, produce func(*store.Schema) ([]store.Row, error)) (reply wire.Reply, err error) {
	db, err := e.statement.Touch(name.Database)
	if err != nil {
		return reply, err
	}
	table, err := db.Table(name.Table)
	if err != nil {
		return reply, err
	}
	txn, err := db.Begin(table, label)
	if err != nil {
		return reply, err
	}
	defer txn.Abort()
	rows, err := produce(table.Schema)
	if err != nil {
		return reply, err
	}
	outcome, err := txn.Commit(rows)
	if err != nil {
		return reply, err
	}
	e.entry.Status = string(outcome.State)
	return wire.Reply{
		Affected: len(rows), HangUp: outcome.LoseReply,
		Info: fmt.Sprintf("{'label':'%s', 'status':'%s', 'txnId':'%d'}", txn.Label, outcome.State, txn.ID),
	}, outcome.FalseFail
}

func (e *execution) insert(ctx context.Context, insert dialect.Insert) (wire.Reply, error) {
	strict := e.settings.isOn("enable_insert_strict")
	return e.write(insert.TableName, insert.Label, func(schema *store.Schema) (rows []store.Row, _ error) {
		layout, err := schema.Layout(insert.Columns)
		if err != nil {
			return nil, err
		}
		if len(layout.Unknown) > 0 {
			return nil, store.Errorf("Unknown column '%s' in '%s'", layout.Unknown[0], insert.Table)
		}
		for _, text := range insert.Queries {
			result, err := e.read(ctx, text, "insert_timeout")
			if err != nil {
				return nil, err
			}
			if len(result.Columns) != layout.Fields() {
				return nil, errors.New("insert into cols should be corresponding to the query output")
			}
			for _, fields := range result.Rows {
				if row, err := layout.Row(fields, strict); err == nil {
					rows = append(rows, row)
				} else if strict {
					return nil, store.Errorf("Insert has filtered data in strict mode. first_error_msg: %w", err)
				}
			}
		}
		return rows, nil
	})
}

// delete writes each match back with a delete sign and its own sequence.
func (e *execution) delete(ctx context.Context, del dialect.Delete) (wire.Reply, error) {
	return e.write(del.TableName, "", func(schema *store.Schema) (rows []store.Row, _ error) {
		if !schema.Unique && del.LongestList > maxDeleteList {
			return nil, store.Errorf("Element num of in predicate should not be more than %d", maxDeleteList)
		}
		result, err := e.read(ctx, del.Query, "insert_timeout")
		for _, values := range result.Rows {
			rows = append(rows, store.Row{Values: values, Deleted: true})
		}
		return rows, err
	})
}

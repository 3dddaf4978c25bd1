package sqlstore

import "icebroker/internal/store"

const (
	whereKey     = " WHERE scope = $1 AND name = $2"
	andVersion   = " AND version = $3"
	selectRecord = "SELECT 1 FROM icebroker_records"
	insertInto   = "INSERT INTO icebroker_records (scope, name, version, value) "
	onConflict   = " ON CONFLICT (scope, name) DO "
	overwrite    = "UPDATE SET version = excluded.version, value = excluded.value"
)

func keyArgs(key store.Key, more ...any) []any {
	return append([]any{[]byte(key.Scope), []byte(key.Name)}, more...)
}

// statement is one step of a batch, with what it expects of the rows that it selects or changes.
type statement struct {
	text     string
	args     []any
	isSelect bool
	// ifNone and ifSome are the refusals, if any, for a statement that meets no row, and for one that meets a row.
	ifNone, ifSome error
}

func (s statement) verdict(metRow bool) error {
	if metRow {
		return s.ifSome
	}
	return s.ifNone
}

// writeStatement takes the clause that keeps a selected row from changing, where writers run side by side.
func writeStatement(write store.Write, version store.Version, shareLock string) statement {
	if write.Action == store.Put {
		return putStatement(write, version)
	}
	where, args := whereKey, keyArgs(write.Key)
	if write.Expect != store.Any && write.Expect != store.Absent {
		where, args = where+andVersion, append(args, int64(write.Expect))
	}
	switch {
	case write.Expect == store.Absent:
		return statement{text: selectRecord + where, args: args, isSelect: true, ifSome: store.ErrConflict}
	case write.Action == store.Check:
		return statement{text: selectRecord + where + shareLock, args: args, isSelect: true, ifNone: store.ErrConflict}
	case write.Expect == store.Any:
		return statement{text: "DELETE FROM icebroker_records" + where, args: args}
	}
	return statement{text: "DELETE FROM icebroker_records" + where, args: args, ifNone: store.ErrConflict}
}

func putStatement(write store.Write, version store.Version) statement {
	const insert = insertInto + "VALUES ($1, $2, $3, $4)" + onConflict
	switch write.Expect {
	case store.Absent:
		return statement{text: insert + "NOTHING", args: keyArgs(write.Key, int64(version), write.Value), ifNone: store.ErrConflict}
	case store.Any:
		return statement{text: insert + overwrite, args: keyArgs(write.Key, int64(version), write.Value)}
	}
	return statement{
		text: "UPDATE icebroker_records SET version = $4, value = $5" + whereKey + andVersion,
		args: keyArgs(write.Key, int64(write.Expect), int64(version), write.Value), ifNone: store.ErrConflict,
	}
}

func emptyStatement(scope string) statement {
	// The order keeps the planner on the index, however large it expects the scope to be.
	return statement{text: selectRecord + " WHERE scope = $1 ORDER BY name LIMIT 1", args: []any{[]byte(scope)}, isSelect: true, ifSome: store.ErrNotEmpty}
}

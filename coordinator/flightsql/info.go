package flightsql

import (
	"context"
	"runtime/debug"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/flight"
	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	schemas "github.com/apache/arrow/go/v15/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

func newCommands() *commands {
	version := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	c := &commands{}
	c.Alloc = memory.DefaultAllocator
	for id, value := range map[arrowsql.SqlInfo]any{
		arrowsql.SqlInfoFlightSqlServerName:         "Quern",
		arrowsql.SqlInfoFlightSqlServerVersion:      version,
		arrowsql.SqlInfoFlightSqlServerArrowVersion: arrow.PkgVersion,
		arrowsql.SqlInfoFlightSqlServerReadOnly:     false,
		arrowsql.SqlInfoFlightSqlServerSql:          true,
		arrowsql.SqlInfoFlightSqlServerSubstrait:    false,
		arrowsql.SqlInfoFlightSqlServerTransaction:  int32(arrowsql.SqlTransactionNone),
		arrowsql.SqlInfoFlightSqlServerCancel:       true,
		arrowsql.SqlInfoDDLCatalog:                  false,
		arrowsql.SqlInfoDDLSchema:                   true,
		arrowsql.SqlInfoDDLTable:                    true,
		arrowsql.SqlInfoIdentifierCase:              int32(arrowsql.SqlCaseSensitivityLowerCase),
		arrowsql.SqlInfoIdentifierQuoteChar:         `"`,
		arrowsql.SqlInfoAllTablesAreASelectable:     true,
		arrowsql.SqlInfoNullOrdering:                int32(arrowsql.SqlNullOrderingSortHigh),
		arrowsql.SqlInfoSearchStringEscape:          `\`,
		arrowsql.SqlInfoSupportsColumnAliasing:      true,
		arrowsql.SqlInfoNullPlusNullIsNull:          true,
		arrowsql.SqlInfoSchemaTerm:                  "schema",
		arrowsql.SqlInfoCatalogTerm:                 "database",
		arrowsql.SqlInfoCatalogAtStart:              true,
		arrowsql.SqlInfoMaxColumnsInSelect:          int64(bind.MaxColumns),
	} {
		_ = c.RegisterSqlInfo(id, value) // it takes all of these types
	}
	return c
}

// xdbcTypes are in the order of their codes, which are ODBC's.
var xdbcTypes = []struct {
	kind types.Kind
	code int32
	size any
}{
	{types.KindBool, -7, 1}, {types.KindInt64, -5, 19}, {types.KindBytes, -3, nil}, {types.KindDecimal, 2, types.MaxPrecision},
	{types.KindInt32, 4, 10}, {types.KindInt16, 5, 5}, {types.KindFloat32, 7, 9}, {types.KindFloat64, 8, 17},
	{types.KindInterval, 10, nil}, {types.KindText, 12, nil}, {types.KindDate, 91, 10}, {types.KindTime, 92, 15},
	{types.KindTimestamp, 93, 26}, {types.KindTimestampTZ, 93, 32},
}

func (*commands) GetFlightInfoXdbcTypeInfo(_ context.Context, _ arrowsql.GetXdbcTypeInfo, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return announce(d, schemas.XdbcTypeInfo)
}

func (*commands) DoGetXdbcTypeInfo(_ context.Context, command arrowsql.GetXdbcTypeInfo) (*arrow.Schema, chunks, error) {
	const nullable, searchable = 1, 3
	var rows [][]any
	for _, t := range xdbcTypes {
		if wanted := command.GetDataType(); wanted != nil && *wanted != t.code {
			continue
		}
		var quote any
		if t.kind > types.KindDecimal {
			quote = "'"
		}
		rows = append(rows, []any{
			t.kind.String(), t.code, t.size, quote, quote, nil, nullable, t.kind == types.KindText, searchable,
			false, false, false, nil, nil, nil, t.code, nil, nil, nil,
		})
	}
	return answer(schemas.XdbcTypeInfo, rows...)
}

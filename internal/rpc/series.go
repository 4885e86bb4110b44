package rpc

import (
	"cmp"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/internal/sqlerr"
)

var seriesCodes = map[sqlerr.Code]int32{
	sqlerr.FeatureNotSupported:   StatusUnsupported,
	sqlerr.InvalidParameterValue: 303,
	sqlerr.ProgramLimitExceeded:  303,
	sqlerr.InvalidSchemaName:     500,
	sqlerr.SeriesBarred:          504,
	sqlerr.UndefinedTable:        508,
	sqlerr.UndefinedColumn:       508,
	sqlerr.InvalidName:           509,
	sqlerr.CheckViolation:        607,
	sqlerr.SyntaxError:           700,
	sqlerr.InvalidCursorName:     StatusNoSuchQuery,
	sqlerr.QueryCanceled:         720,
	sqlerr.InsufficientPrivilege: 803,
}

// SeriesStatus is Status for a call on time series, with IoTDB's code for the SQLSTATE.
func SeriesStatus(err error) *common.TSStatus {
	return Status(cmp.Or(seriesCodes[sqlerr.CodeOf(err)], StatusFailed), err)
}

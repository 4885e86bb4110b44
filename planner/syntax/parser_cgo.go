//go:build cgo

package syntax

import (
	"errors"

	"github.com/pganalyze/pg_query_go/v6/parser"
)

func parseToProtobuf(text string) ([]byte, error) {
	encoded, err := parser.ParseToProtobuf(text)
	if failure, ok := errors.AsType[*parser.Error](err); ok {
		return nil, syntaxError(text, failure.Message, failure.Cursorpos)
	}
	return encoded, err
}

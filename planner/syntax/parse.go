// Package syntax turns SQL text into PostgreSQL's raw parse tree. It is not a
// supported API.
package syntax

import (
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/sqlerr"
)

// A Statement is one parsed statement. It is immutable, and may be bound many times.
type Statement struct {
	// Text is the statement, without its semicolon.
	Text string
	// Offset is where Text starts in what was parsed. The positions in Tree, and so
	// in errors, count from the start of what was parsed.
	Offset int
	Tree   *pg.Node
}

// messagesPerLevel bounds the protobuf messages that one level of MaxDepth stands for.
const messagesPerLevel = 16

// Parse parses any number of statements, separated by semicolons.
func Parse(text string) ([]Statement, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	encoded, err := parseToProtobuf(maskCopyFormat(text))
	if err != nil {
		return nil, withoutSecret(text, err)
	}
	var tree pg.ParseResult
	if err := (proto.UnmarshalOptions{RecursionLimit: messagesPerLevel * MaxDepth}).Unmarshal(encoded, &tree); err != nil {
		return nil, fmt.Errorf("decoding the parse tree: %w", err)
	}
	statements := make([]Statement, len(tree.Stmts))
	for i, raw := range tree.Stmts {
		start, end := int(raw.StmtLocation), len(text)
		if raw.StmtLen > 0 {
			end = start + int(raw.StmtLen)
		}
		unmaskCopyFormat(raw.Stmt)
		start += span(text[start:end], isSpace)
		statements[i] = Statement{Text: strings.TrimSpace(text[start:end]), Offset: start, Tree: raw.Stmt}
	}
	return statements, nil
}

// syntaxError describes a failure of the parser at a 1-based count of characters.
func syntaxError(text, message string, character int) error {
	err := sqlerr.New(sqlerr.SyntaxError, "%s", message)
	switch {
	case strings.HasPrefix(message, "memory exhausted"), strings.HasPrefix(message, "stack depth"):
		err = sqlerr.New(sqlerr.StatementTooComplex, "statement is nested too deeply")
	case strings.HasPrefix(message, "frame "):
		err.Code = sqlerr.WindowingError
	case strings.HasPrefix(message, "invalid byte sequence"):
		err.Code = sqlerr.CharacterNotInRepertoire
	case strings.Contains(message, "not implemented"), strings.Contains(message, "not yet implemented"):
		err.Code = sqlerr.FeatureNotSupported
	}
	if character <= 0 {
		return err
	}
	at := len(text)
	for offset := range text {
		if character--; character == 0 {
			at = offset
			break
		}
	}
	if err.Code == sqlerr.SyntaxError {
		err.Hint = dialectHint(text, at)
	}
	return err.At(at + 1)
}

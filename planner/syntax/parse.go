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
	for at := range text {
		if character--; character == 0 {
			err.Hint = dialectHint(text[:at], text[at:])
			return err.At(at + 1)
		}
	}
	return err.At(len(text) + 1)
}

// dialectHint says how to write here what another engine accepts, or is "".
func dialectHint(before, rest string) string {
	last := strings.ToLower(strings.TrimSpace(before[max(0, len(before)-64):]))
	last = last[strings.LastIndexAny(last, " \t\r\n")+1:]
	switch {
	case strings.HasPrefix(rest, "'") && (last == "from" || last == "join"):
		return "A file is read by read_csv('path'), read_parquet('path') or read_json('path')."
	case strings.EqualFold(rest[:min(len(rest), len("describe "))], "describe ") && (last == "" || strings.HasSuffix(last, ";")):
		return `The shell's \d NAME shows a table's columns, as does information_schema.columns.`
	}
	return ""
}

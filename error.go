package quern

import "github.com/querndb/quern/internal/sqlerr"

// An Error is the failure of a statement.
type Error struct {
	// Code is PostgreSQL's SQLSTATE, such as "42P01" for an unknown table.
	Code    string
	Message string
	// Hint may suggest a remedy.
	Hint string
	// Position is the place of the fault in the statement, in bytes from 1, or 0 if unknown.
	Position int

	cause error
}

func (e *Error) Error() string { return "quern: " + e.Message + " (SQLSTATE " + e.Code + ")" }

// SQLState returns Code, under the name that other drivers' errors use.
func (e *Error) SQLState() string { return e.Code }

// Unwrap returns the cause, such as [context.Canceled], if there is one.
func (e *Error) Unwrap() error { return e.cause }

// publish turns any error but nil into an *Error.
func publish(err error) error {
	if err == nil {
		return nil
	}
	e := sqlerr.From(err)
	return &Error{Code: string(e.Code), Message: e.Message, Hint: e.Hint, Position: e.Position, cause: e.Unwrap()}
}

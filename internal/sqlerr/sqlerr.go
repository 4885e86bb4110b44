// Package sqlerr is the error that reaches a user: a message, PostgreSQL's
// SQLSTATE for it, and the place in the statement that caused it.
package sqlerr

import (
	"context"
	"errors"
	"fmt"
)

// Code is a five-character SQLSTATE.
type Code string

// An Error is a failure with a SQLSTATE. It survives the trip between processes,
// apart from its cause.
type Error struct {
	Code    Code
	Message string
	Hint    string
	// Position is the 1-based byte offset into the statement, or 0 if unknown.
	Position int

	cause error
}

// New formats a message as fmt.Errorf does, %w included.
func New(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: errors.Unwrap(err)}
}

// Unsupported refuses a feature by name.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...))
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// At returns a copy of e placed at position, unless e already has a place.
func (e *Error) At(position int) *Error {
	if e.Position != 0 {
		return e
	}
	placed := *e
	placed.Position = position
	return &placed
}

// WithHint returns a copy of e that suggests a remedy.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// From describes any non-nil error as an Error, keeping the text that wrappers
// added. An error with no SQLSTATE is internal, unless it came from a context.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		whole := *e
		whole.Message = err.Error()
		return &whole
	}
	switch {
	case errors.Is(err, context.Canceled):
		return &Error{Code: QueryCanceled, Message: "canceling statement due to user request", cause: err}
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Code: QueryCanceled, Message: "canceling statement due to statement timeout", cause: err}
	}
	return &Error{Code: Internal, Message: err.Error(), cause: err}
}

// CodeOf returns the SQLSTATE of err, or "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return From(err).Code
}

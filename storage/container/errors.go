package container

import (
	"errors"
	"fmt"

	"github.com/querndb/quern/internal/sqlerr"
)

// The reasons for which the store refuses a call, for errors.Is. ErrDamaged and ErrLost
// come with SQLSTATE XX001, ErrNotFound with 58P01, and the rest with 22023.
var (
	ErrNotFound    = errors.New("no such container")
	ErrExists      = errors.New("the container exists")
	ErrLost        = errors.New("the container is lost")
	ErrDamaged     = errors.New("damaged data")
	ErrUnhealthy   = errors.New("the container is unhealthy")
	ErrState       = errors.New("the container is invalid")
	ErrClosed      = errors.New("the container is closed")
	ErrNotOpen     = errors.New("the container is not open")
	ErrNotClosed   = errors.New("the container is not closed")
	ErrStillOpen   = errors.New("the container is open")
	ErrNotEmpty    = errors.New("the container has blocks")
	ErrReserved    = errors.New("the container is reserved for tables")
	ErrNoBlock     = errors.New("no such block")
	ErrFinalized   = errors.New("the block is finalized")
	ErrNoChunk     = errors.New("no such chunk")
	ErrGap         = errors.New("a write would leave a gap")
	ErrWriteSize   = errors.New("wrong length")
	ErrChecksum    = errors.New("checksum mismatch")
	ErrSequence    = errors.New("unknown commit sequence id")
	ErrStaleBlock  = errors.New("the block is older than asked for")
	ErrMalformed   = errors.New("malformed")
	ErrBadArgument = errors.New("invalid argument")
)

// refuse returns an error about a container, with details if format is not "".
func refuse(id int64, reason error, format string, args ...any) error {
	code := sqlerr.InvalidParameterValue
	switch {
	case errors.Is(reason, ErrDamaged), errors.Is(reason, ErrLost):
		code = sqlerr.DataCorrupted
	case errors.Is(reason, ErrNotFound):
		code = sqlerr.UndefinedFile
	}
	if format != "" {
		format = ": " + format
	}
	return sqlerr.New(code, "container %d: %w%s", id, reason, fmt.Sprintf(format, args...))
}

package flightsql

import (
	"errors"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/querndb/quern/internal/sqlerr"
)

// errorDomain marks the google.rpc.ErrorInfo whose reason is the SQLSTATE, and
// whose metadata hold "message", "hint" and "position".
const errorDomain = "quern"

// An error travels in a call's trailers, of which gRPC for Java, C++ and Python accepts
// 8 KiB. They hold the message three times, once with each byte beyond ASCII as three.
const maxMessageBytes, maxHintBytes = 1024, 512

// abridge returns valid UTF-8, without the middle of a text that is over the limit.
func abridge(text string, limit int) string {
	const gap = " … "
	if text = strings.ToValidUTF8(text, "\ufffd"); len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

// statusCodes are by SQLSTATE or, failing that, by its class.
var statusCodes = map[sqlerr.Code]codes.Code{
	sqlerr.QueryCanceled:         codes.Canceled,
	sqlerr.InsufficientPrivilege: codes.PermissionDenied,
	sqlerr.UndefinedTable:        codes.NotFound,
	sqlerr.UndefinedFile:         codes.NotFound,
	sqlerr.InvalidCursorName:     codes.NotFound,
	sqlerr.InvalidStatementName:  codes.NotFound,
	sqlerr.DuplicateTable:        codes.AlreadyExists,
	sqlerr.ProtocolViolation:     codes.InvalidArgument,
	sqlerr.DataCorrupted:         codes.DataLoss,

	"08": codes.Unavailable,
	"0A": codes.Unimplemented,
	"28": codes.Unauthenticated,
	"53": codes.ResourceExhausted,
	"57": codes.Unavailable,
	"58": codes.Internal,
	"XX": codes.Internal,
}

// encodeError puts the SQLSTATE in the message too, which is all that some clients show.
func encodeError(err error) error {
	if err == nil {
		return nil
	}
	e := sqlerr.From(err)
	code, ok := statusCodes[e.Code]
	if !ok {
		if code, ok = statusCodes[e.Code[:min(2, len(e.Code))]]; !ok {
			code = codes.InvalidArgument
		}
	}
	message := abridge(e.Message, maxMessageBytes)
	plain := status.Newf(code, "%s (SQLSTATE %s)", message, e.Code)
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{Domain: errorDomain, Reason: string(e.Code), Metadata: map[string]string{
		"message": message, "hint": abridge(e.Hint, maxHintBytes), "position": strconv.Itoa(e.Position),
	}})
	if err != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// decodeError undoes encodeError. Any other status is about the connection to address.
func decodeError(err error, address string) error {
	var carrier interface{ GRPCStatus() *status.Status }
	if !errors.As(err, &carrier) {
		return err
	}
	for _, detail := range carrier.GRPCStatus().Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.Domain == errorDomain {
			position, _ := strconv.Atoi(info.Metadata["position"])
			return &sqlerr.Error{Code: sqlerr.Code(info.Reason), Message: info.Metadata["message"], Hint: info.Metadata["hint"], Position: position}
		}
	}
	if carrier.GRPCStatus().Code() == codes.ResourceExhausted {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "too large for the coordinator at %s: %s", address, carrier.GRPCStatus().Message())
	}
	failure := sqlerr.New(sqlerr.ConnectionFailure, "no answer from a coordinator at %s: %s", address, carrier.GRPCStatus().Message())
	if strings.Contains(failure.Message, "server preface: http2") { // something answered, but not in HTTP/2
		return failure.WithHint("The address must be the coordinator's --flight port, not that of --postgres or --http.")
	}
	return failure
}

package sqlerr

// The SQLSTATEs of sessions and their settings.
const (
	ConnectionDoesNotExist Code = "08003"
	InvalidCursorName      Code = "34000"
	TooManyConnections     Code = "53300"
	ObjectInUse            Code = "55006"
	CannotChangeSetting    Code = "55P02"
)

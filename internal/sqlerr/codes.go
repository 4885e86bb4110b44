package sqlerr

// PostgreSQL's SQLSTATEs, under its condition names, of which the longest are shortened.
// Every code in use is declared in this file.
const (
	ConnectionDoesNotExist       Code = "08003"
	ConnectionFailure            Code = "08006"
	TransactionResolutionUnknown Code = "08007" // the commit may have been made: nothing that it staged may be rolled back
	ProtocolViolation            Code = "08P01"
	FeatureNotSupported          Code = "0A000"
	InvalidGrantOperation        Code = "0LP01"
	CardinalityViolation         Code = "21000"
	DataException                Code = "22000"
	StringTooLong                Code = "22001"
	NumericOutOfRange            Code = "22003"
	NullValueNotAllowed          Code = "22004"
	InvalidDatetimeFormat        Code = "22007"
	DatetimeFieldOverflow        Code = "22008"
	InvalidUseOfEscape           Code = "2200C"
	SubstringError               Code = "22011"
	DivisionByZero               Code = "22012"
	InvalidFrameOffset           Code = "22013"
	InvalidNtileArgument         Code = "22014"
	IntervalFieldOverflow        Code = "22015"
	InvalidNthValueArgument      Code = "22016"
	InvalidRegularExpression     Code = "2201B"
	InvalidLogarithmArgument     Code = "2201E"
	InvalidPowerArgument         Code = "2201F"
	InvalidBucketArgument        Code = "2201G"
	InvalidLimit                 Code = "2201W"
	InvalidOffset                Code = "2201X"
	CharacterNotInRepertoire     Code = "22021"
	InvalidParameterValue        Code = "22023"
	InvalidEscapeSequence        Code = "22025"
	ArraySubscriptError          Code = "2202E"
	InvalidTextRepresentation    Code = "22P02"
	InvalidBinaryRepresentation  Code = "22P03"
	BadFileFormat                Code = "22P04"
	NotNullViolation             Code = "23502"
	CheckViolation               Code = "23514"
	ActiveTransaction            Code = "25001"
	ReadOnlyTransaction          Code = "25006"
	NoActiveTransaction          Code = "25P01"
	InFailedTransaction          Code = "25P02"
	IdleInTransactionTimeout     Code = "25P03"
	InvalidStatementName         Code = "26000"
	InvalidAuthorization         Code = "28000"
	InvalidPassword              Code = "28P01"
	DependentObjectsExist        Code = "2BP01"
	InvalidCursorName            Code = "34000"
	ExternalRoutineException     Code = "38000" // a module trapped, or reported an error
	ExternalRoutineInvocation    Code = "39000" // a module broke the calling convention
	InvalidSavepoint             Code = "3B001"
	InvalidCatalogName           Code = "3D000"
	InvalidSchemaName            Code = "3F000"
	SerializationFailure         Code = "40001" // a table changed under the statement, which may be run again
	InsufficientPrivilege        Code = "42501"
	SyntaxError                  Code = "42601"
	InvalidName                  Code = "42602"
	DuplicateColumn              Code = "42701"
	AmbiguousColumn              Code = "42702"
	UndefinedColumn              Code = "42703"
	UndefinedObject              Code = "42704"
	DuplicateObject              Code = "42710"
	DuplicateAlias               Code = "42712"
	DuplicateFunction            Code = "42723"
	AmbiguousFunction            Code = "42725"
	GroupingError                Code = "42803"
	DatatypeMismatch             Code = "42804"
	WrongObjectType              Code = "42809"
	CannotCoerce                 Code = "42846"
	UndefinedFunction            Code = "42883"
	ReservedName                 Code = "42939"
	UndefinedTable               Code = "42P01"
	UndefinedParameter           Code = "42P02"
	DuplicateCursor              Code = "42P03"
	DuplicatePreparedStatement   Code = "42P05"
	DuplicateSchema              Code = "42P06"
	DuplicateTable               Code = "42P07"
	InvalidColumnReference       Code = "42P10"
	InvalidFunctionDefinition    Code = "42P13"
	InvalidObjectDefinition      Code = "42P17"
	IndeterminateDatatype        Code = "42P18"
	InvalidRecursion             Code = "42P19"
	WindowingError               Code = "42P20"
	InsufficientResources        Code = "53000"
	DiskFull                     Code = "53100"
	OutOfMemory                  Code = "53200"
	TooManyConnections           Code = "53300"
	ConfigurationLimit           Code = "53400"
	ProgramLimitExceeded         Code = "54000"
	StatementTooComplex          Code = "54001"
	TooManyColumns               Code = "54011"
	TooManyArguments             Code = "54023"
	WrongState                   Code = "55000" // object_not_in_prerequisite_state
	ObjectInUse                  Code = "55006"
	LockNotAvailable             Code = "55P03"
	QueryCanceled                Code = "57014"
	AdminShutdown                Code = "57P01"
	IdleSessionTimeout           Code = "57P05"
	IOError                      Code = "58030"
	UndefinedFile                Code = "58P01"
	DuplicateFile                Code = "58P02"
	SnapshotTooOld               Code = "72000" // the history that a read needs is gone
	RaiseException               Code = "P0001" // a trigger refused a row
	Internal                     Code = "XX000"
	DataCorrupted                Code = "XX001"
)

// Quern's own, which have a Q in the third place. docs/sql.md lists them.
const (
	// NotLeader is how a replica that does not lead refuses a call.
	NotLeader Code = "08Q01"
	// UndefinedRegion is for a call that names a region which the cluster does not have.
	UndefinedRegion Code = "42Q01"
	// ForeignDirectory is for a node directory that is not this cluster's.
	ForeignDirectory Code = "55Q01"
	// StaleRoutes is how a worker refuses routes older than its own.
	StaleRoutes Code = "55Q02"
	// NoSuchViewJob is how a worker refuses a view's task before its job is started.
	NoSuchViewJob Code = "55Q03"
	// ViewTaskSuperseded is for a view's job that was stopped, or an attempt that was ended
	// or overtaken.
	ViewTaskSuperseded Code = "55Q04"
	// SeriesBarred is for a series that is about to be dropped.
	SeriesBarred Code = "55Q10"
)

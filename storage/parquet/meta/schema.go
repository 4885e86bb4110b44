package meta

import "fmt"

// Physical is how a column's values are stored.
type Physical int32

// The physical types.
const (
	Group Physical = iota - 1 // not a column, but a parent of columns
	Boolean
	Int32
	Int64
	Int96
	Float
	Double
	ByteArray
	FixedLenByteArray
)

func (p Physical) String() string {
	return name("physical type", int32(p), "BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY")
}

func name(what string, number int32, names ...string) string {
	if number >= 0 && int(number) < len(names) && names[number] != "" {
		return names[number]
	}
	return fmt.Sprintf("%s %d", what, number)
}

// Repetition says how many values a field has.
type Repetition int32

// The repetitions.
const (
	Required Repetition = iota
	Optional
	Repeated
)

// Annotation is the kind of a logical type, numbered as the format's union is.
type Annotation int32

// The annotations that change how a column is read.
const (
	None      Annotation = 0
	String    Annotation = 1
	Map       Annotation = 2
	List      Annotation = 3
	Enum      Annotation = 4
	Decimal   Annotation = 5
	Date      Annotation = 6
	Time      Annotation = 7
	Timestamp Annotation = 8
	Interval  Annotation = 9 // exists only as a converted type
	Integer   Annotation = 10
	Null      Annotation = 11
	JSON      Annotation = 12
	BSON      Annotation = 13
	UUID      Annotation = 14
	Float16   Annotation = 15
	Variant   Annotation = 16
)

func (a Annotation) String() string {
	return name("logical type", int32(a), "", "STRING", "MAP", "LIST", "ENUM", "DECIMAL", "DATE", "TIME", "TIMESTAMP",
		"INTERVAL", "INTEGER", "NULL", "JSON", "BSON", "UUID", "FLOAT16", "VARIANT", "GEOMETRY", "GEOGRAPHY")
}

// Unit is the resolution of a time or timestamp.
type Unit int32

// The units.
const (
	Millis Unit = iota + 1
	Micros
	Nanos
)

// Logical is what a column's values mean.
type Logical struct {
	Kind             Annotation
	Precision, Scale int32 // decimals
	Unit             Unit  // times and timestamps
	Bits             int32 // integers
	Unsigned         bool  // integers
	UTC              bool  // timestamps
}

// An Element is a node of the schema, which a footer lists depth first.
type Element struct {
	Name       string
	Physical   Physical
	Length     int32 // of a FixedLenByteArray
	Repetition Repetition
	Children   int32
	// Logical also stands for the converted type of an older file.
	Logical Logical
}

// convertedTypes gives the logical type for each of the older annotations.
var convertedTypes = [...]Logical{
	{Kind: String}, {Kind: Map}, {Kind: Map}, {Kind: List}, {Kind: Enum}, {Kind: Decimal}, {Kind: Date},
	{Kind: Time, Unit: Millis}, {Kind: Time, Unit: Micros},
	{Kind: Timestamp, Unit: Millis, UTC: true}, {Kind: Timestamp, Unit: Micros, UTC: true},
	{Kind: Integer, Bits: 8, Unsigned: true}, {Kind: Integer, Bits: 16, Unsigned: true},
	{Kind: Integer, Bits: 32, Unsigned: true}, {Kind: Integer, Bits: 64, Unsigned: true},
	{Kind: Integer, Bits: 8}, {Kind: Integer, Bits: 16}, {Kind: Integer, Bits: 32}, {Kind: Integer, Bits: 64},
	{Kind: JSON}, {Kind: BSON}, {Kind: Interval},
}

func (e *Element) decode(d *decoder) {
	e.Physical = Group
	var converted Logical
	var precision, scale int32
	for id := range d.fields {
		switch id {
		case 1:
			e.Physical = Physical(d.int32())
		case 2:
			e.Length = d.int32()
		case 3:
			e.Repetition = Repetition(d.int32())
		case 4:
			e.Name = string(d.binary())
		case 5:
			e.Children = d.int32()
		case 6:
			if i := d.int32(); i >= 0 && int(i) < len(convertedTypes) {
				converted = convertedTypes[i]
			}
		case 7:
			scale = d.int32()
		case 8:
			precision = d.int32()
		case 10:
			e.Logical.decode(d)
		default:
			d.skip()
		}
	}
	if e.Logical.Kind == None || converted.Kind == Interval {
		e.Logical = converted
		e.Logical.Precision, e.Logical.Scale = precision, scale
	}
}

func (l *Logical) decode(d *decoder) {
	for kind := range d.fields {
		l.Kind = Annotation(kind)
		for id := range d.fields {
			l.decodeParameter(d, id)
		}
	}
}

func (l *Logical) decodeParameter(d *decoder, id int) {
	timed := l.Kind == Time || l.Kind == Timestamp
	switch {
	case l.Kind == Decimal && id == 1:
		l.Scale = d.int32()
	case l.Kind == Decimal && id == 2:
		l.Precision = d.int32()
	case timed && id == 1:
		l.UTC = d.bool()
	case timed && id == 2:
		l.Unit = Unit(d.member())
	case l.Kind == Integer && id == 1:
		l.Bits = d.int32()
	case l.Kind == Integer && id == 2:
		l.Unsigned = !d.bool()
	default:
		d.skip()
	}
}

package types

// Numeric is the type that numeric means when written without a precision.
var Numeric = Decimal(MaxPrecision, 9)

// AsDecimal returns the decimal type that holds every value of an integer or decimal type.
func (t Type) AsDecimal() Type {
	switch t.Kind {
	case KindInt16:
		return Decimal(5, 0)
	case KindInt32:
		return Decimal(10, 0)
	case KindInt64:
		return Decimal(19, 0)
	default:
		return t
	}
}

// IsDateOrTimestamp reports whether t is date, timestamp or timestamptz.
func (t Type) IsDateOrTimestamp() bool {
	return t.Kind == KindDate || t.Kind == KindTimestamp || t.Kind == KindTimestampTZ
}

// Common returns the type to which both a and b widen, as in UNION and CASE.
// Records take their member names from a.
func Common(a, b Type) (Type, bool) {
	switch {
	case b.Kind == KindUnknown || a.Equal(b):
		return a, true
	case a.Kind == KindUnknown:
		return b, true
	case a.IsInteger() && b.IsInteger(), a.IsDateOrTimestamp() && b.IsDateOrTimestamp():
		return Type{Kind: max(a.Kind, b.Kind)}, true
	case a.IsNumber() && b.IsNumber():
		if a.IsFloat() || b.IsFloat() {
			return Float64, true
		}
		a, b = a.AsDecimal(), b.AsDecimal()
		scale, whole := max(a.Scale, b.Scale), max(a.Precision-a.Scale, b.Precision-b.Scale)
		return Decimal(int(min(whole+scale, MaxPrecision)), int(scale)), true
	case a.IsNested() && a.Kind == b.Kind && len(a.Fields()) == len(b.Fields()):
		fields := make([]Field, len(a.Fields()))
		for i, f := range a.Fields() {
			t, ok := Common(f.Type, b.Fields()[i].Type)
			if !ok {
				return Unknown, false
			}
			fields[i] = Field{Name: f.Name, Type: t}
		}
		return Type{Kind: a.Kind, nested: nested{fields: &fields}}, true
	}
	return Unknown, false
}

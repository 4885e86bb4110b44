package types

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutSign(s string) (rest string, negative bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// dropUnderscores removes each underscore that stands between two digits.
func dropUnderscores(s string) string {
	if strings.IndexByte(s, '_') < 0 {
		return s
	}
	kept := make([]byte, 0, len(s))
	for i := range len(s) {
		if s[i] != '_' || i == 0 || i == len(s)-1 || !isDigit(s[i-1]) || !isDigit(s[i+1]) {
			kept = append(kept, s[i])
		}
	}
	return string(kept)
}

func parseInteger(t Type, text string) (Value, error) {
	s, base := trimBlanks(text), 10
	if digits, _ := cutSign(s); len(digits) > 2 && digits[0] == '0' && strings.IndexByte("xXoObB", digits[1]) >= 0 {
		base = 0
	} else {
		s = dropUnderscores(s)
	}
	i, err := strconv.ParseInt(s, base, 16<<(t.Kind-KindInt16))
	switch {
	case err == nil:
		return IntValue(i), nil
	case errors.Is(err, strconv.ErrRange):
		return Null, sqlerr.New(sqlerr.NumericOutOfRange, "value %s is out of range for type %s", excerpt(text), t)
	}
	return Null, syntaxError(t, text)
}

// shortFloat reads a sign and at most 15 digits, with or without a point. They and their
// power of ten are exact as floats, so the quotient is rounded once.
func shortFloat(s string) (f float64, ok bool) {
	s, negative := cutSign(s)
	var unscaled int64
	digits, scale := len(s), 0
	for i := range len(s) {
		switch {
		case isDigit(s[i]):
			unscaled = unscaled*10 + int64(s[i]-'0')
		case s[i] == '.' && digits == len(s):
			digits, scale = digits-1, len(s)-1-i
		default:
			return 0, false
		}
	}
	if digits == 0 || digits > 15 {
		return 0, false
	}
	if f = float64(unscaled) / float64(int64(powersOfTen[scale].Lo)); negative {
		f = -f
	}
	return f, true
}

func parseFloat(t Type, text string) (Value, error) {
	s := trimBlanks(text)
	if t.Kind == KindFloat64 && len(s) <= len("-.")+15 {
		if f, ok := shortFloat(s); ok {
			return FloatValue(f), nil
		}
	}
	f, err := strconv.ParseFloat(s, 32<<(t.Kind-KindFloat32))
	underflow := false
	if err == nil && f == 0 {
		mantissa, _, _ := strings.Cut(strings.ToLower(s), "e")
		underflow = strings.ContainsAny(mantissa, "123456789")
	}
	switch {
	case underflow || errors.Is(err, strconv.ErrRange):
		return Null, sqlerr.New(sqlerr.NumericOutOfRange, "%s is out of range for type %s", excerpt(text), t)
	case err == nil && strings.IndexByte(s, '_') < 0:
		return FloatValue(f), nil
	}
	if unsigned, _ := cutSign(s); strings.EqualFold(unsigned, "nan") {
		return FloatValue(math.NaN()), nil
	}
	return Null, syntaxError(t, text)
}

// A numeral is a decimal number as it was written.
type numeral struct {
	negative        bool
	whole, fraction string
	exponent        int
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

func scanNumeral(text string) (n numeral, err error) {
	s := dropUnderscores(trimBlanks(text))
	s, n.negative = cutSign(s)
	n.whole, s = cutDigits(s)
	if s != "" && s[0] == '.' {
		n.fraction, s = cutDigits(s[1:])
	}
	if n.whole == "" && n.fraction == "" {
		if word := strings.ToLower(s); word == "nan" || word == "inf" || word == "infinity" {
			return n, sqlerr.Unsupported("the numeric value %s", excerpt(text))
		}
		return n, syntaxError(Numeric, text)
	}
	if s != "" {
		exponent, err := strconv.ParseInt(s[1:], 10, 32)
		if s[0]|0x20 != 'e' || err != nil {
			return n, syntaxError(Numeric, text)
		}
		n.exponent = int(exponent)
	}
	return n, nil
}

// unscaled rounds n to scale decimals, and reports whether it has at most MaxPrecision digits.
func (n numeral) unscaled(scale int) (Int128, bool) {
	var sum Int128
	written := len(n.whole) + len(n.fraction)
	kept := len(n.whole) + n.exponent + scale
	digit := func(i int) uint64 {
		if i < len(n.whole) {
			return uint64(n.whole[i] - '0')
		}
		return uint64(n.fraction[i-len(n.whole)] - '0')
	}
	for i := range min(kept, written) {
		switch {
		case i < NarrowPrecision:
			sum.Lo = sum.Lo*10 + digit(i)
		case sum.FitsPrecision(MaxPrecision - 1):
			sum, _ = sum.Mul(Pow10(1))
			sum = sum.Add(Int128{Lo: digit(i)})
		default:
			return sum, false
		}
	}
	if kept >= 0 && kept < written && digit(kept) >= 5 {
		sum = sum.Add(Pow10(0))
	}
	return sum.negateIf(n.negative).Rescale(min(kept, written), kept)
}

// NumericOverflow is the error for a value that has too many digits for t.
func NumericOverflow(t Type) error {
	return sqlerr.New(sqlerr.NumericOutOfRange, "numeric field overflow: a value of type %s must be less than 10^%d in magnitude",
		t, int(t.Precision)-int(t.Scale))
}

func parseDecimal(t Type, text string) (Value, error) {
	n, err := scanNumeral(text)
	if err != nil {
		return Null, err
	}
	unscaled, ok := n.unscaled(int(t.Scale))
	if !ok || !unscaled.FitsPrecision(int(t.Precision)) {
		return Null, NumericOverflow(t)
	}
	return Int128Value(unscaled), nil
}

// ParseNumeric reads a decimal at the scale at which it is written, and returns
// the least type that holds it. Decimals past MaxPrecision digits are rounded off.
func ParseNumeric(text string) (Type, Value, error) {
	n, err := scanNumeral(text)
	if err != nil {
		return Numeric, Null, err
	}
	for scale := min(max(len(n.fraction)-n.exponent, 0), MaxPrecision); scale >= 0; scale-- {
		if unscaled, ok := n.unscaled(scale); ok {
			return Decimal(max(unscaled.Digits(), scale, 1), scale), Int128Value(unscaled), nil
		}
	}
	return Numeric, Null, NumericOverflow(Decimal(MaxPrecision, 0))
}

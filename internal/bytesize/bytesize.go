// Package bytesize reads and prints sizes such as 512MiB.
package bytesize

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const prefixes = "KMGT"

// Parse reads a number of bytes with an optional unit. As in PostgreSQL, every
// unit is a power of 1024: M, MB and MiB are the same.
func Parse(text string) (int64, error) {
	number, unit := strings.ToUpper(strings.TrimSpace(text)), 1.0
	number = strings.TrimSuffix(number, "B")
	for i, prefix := range prefixes {
		if bare, ok := strings.CutSuffix(strings.TrimSuffix(number, "I"), string(prefix)); ok {
			number, unit = bare, math.Pow(1024, float64(i+1))
			break
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(n >= 0 && n*unit < 1<<62) {
		return 0, fmt.Errorf("%q is not a size such as 512MiB or 4GiB", text)
	}
	return int64(n * unit), nil
}

// Format prints n in the largest unit that divides it.
func Format(n int64) string {
	unit := ""
	for _, prefix := range prefixes {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, string(prefix)+"iB"
	}
	return strconv.FormatInt(n, 10) + unit
}

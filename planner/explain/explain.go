// Package explain prints plans and their profiles. It is not a supported API.
package explain

import (
	"fmt"

	"github.com/querndb/quern/internal/plan"
)

// Text describes each fragment as a tree. profiles, which may be nil, holds a
// profile for each instance, by fragment id.
func Text(fragments []*plan.Fragment, profiles map[int32][]*plan.Profile) string {
	return fmt.Sprintf("%d fragments\n", len(fragments))
}

//go:build wasip1

// Pipes is a module with a plugin that hides who the customers are. See pipes.sql.
package main

import (
	"encoding/json"
	"strings"

	"github.com/querndb/quern/guest"
)

func init() {
	guest.Plugin("mask_email", func(text []byte) ([]byte, bool) {
		var row map[string]json.RawMessage // which leaves the other columns exactly as they are
		var email string
		check(json.Unmarshal(text, &row))
		check(json.Unmarshal(row["email"], &email))
		_, domain, _ := strings.Cut(email, "@")
		if domain == "test.invalid" {
			return nil, false
		}
		masked, err := json.Marshal("***@" + domain)
		check(err)
		row["email"] = masked
		text, err = json.Marshal(row)
		check(err)
		return text, true
	})
}

// check fails the pipe's step, which is then tried again.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {}

package peers

import (
	"strings"
	"testing"
)

func TestTheFileIsCheckedAndNeverQuoted(t *testing.T) {
	for members, want := range map[string]string{
		`"address": "localhost:1", "password": "sesame"`:   "",
		`"address": "[::1]:1"`:                             "",
		`"address": "far.invalid:1", "tls": true`:          "",
		`"address": "far.invalid:1", "insecure": true`:     "",
		`"address": "far.invalid:1", "password": "sesame"`: "off loopback",
		`"address": "ann:sesame@localhost"`:                "HOST:PORT",
		`"address": "localhost:1", "sesame": 1`:            "one JSON object",
		`"address": "localhost:1", "password": sesame`:     "line 1 is not valid JSON",
	} {
		_, err := parse([]byte(`{"version": 1, "peers": {"p": {` + members + `}}}`))
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame")) {
			t.Errorf("%s: got %v, want %q", members, err, want)
		}
	}
	if _, err := parse([]byte(`{"version": 2}`)); err == nil {
		t.Error("version 2 was taken")
	}
}

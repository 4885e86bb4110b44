package telemetry

import (
	"log/slog"
	"strings"
	"testing"
)

const (
	callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	caller      = "00-" + callerTrace + "-00f067aa0ba902b7-01"
)

func TestParentInComment(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT 1 /*action='list',traceparent='" + caller + "'*/;\n": caller,
		" /* traceparent='" + caller + "' */ SELECT 1 /* other */":   caller,
		"SELECT $$/*traceparent='" + caller + "'*/$$":                "",
		"SELECT 1 /*traceparent='00-0-0-01'*/":                       "",
		"*/":                                                         "",
	} {
		if got := ParentInComment(sql); got != want {
			t.Errorf("%q: got %q, want %q", sql, got, want)
		}
	}
}

func TestLogsNameTheCallersTrace(t *testing.T) {
	var out strings.Builder
	log := slog.New(WithTraceIDs(slog.NewTextHandler(&out, nil))).With("role", "test")
	log.InfoContext(Join(t.Context(), caller), "inside")
	log.InfoContext(Join(t.Context(), "malformed"), "outside")
	if text := out.String(); !strings.Contains(text, "msg=inside role=test trace_id="+callerTrace+"\n") || !strings.HasSuffix(text, "msg=outside role=test\n") {
		t.Errorf("got %q", text)
	}
}

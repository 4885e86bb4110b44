package cluster

import "testing"

func TestTriggerNamesSplitAsTheyWereJoined(t *testing.T) {
	for _, word := range []string{"plain", "a.b", `"`, `"."`, " é ", "a\nb", "a\r", "a\r\nb"} {
		if schema, table, trigger, ok := SplitTriggerName(TriggerName(word, "t"+word, word+"g")); !ok || schema != word || table != "t"+word || trigger != word+"g" {
			t.Errorf("with %q: got %q, %q, %q, %t", word, schema, table, trigger, ok)
		}
	}
	for _, name := range []string{"", "a.b", "a.b.c.d", `"a".b.c`, `a."b.c`, `a"b.c.d`, "a.b.c\n"} {
		if _, _, _, ok := SplitTriggerName(name); ok {
			t.Errorf("%q was accepted", name)
		}
	}
}

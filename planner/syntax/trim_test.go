package syntax

import "testing"

func TestOneLine(t *testing.T) {
	if got := OneLine(" SELECT -- why\n  'a  b'||x\nFROM t;\n"); got != "SELECT 'a  b'||x FROM t;" {
		t.Errorf("got %q", got)
	}
}

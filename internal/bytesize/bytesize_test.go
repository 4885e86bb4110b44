package bytesize

import "testing"

func TestParseAndFormat(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "1000": "1000", "512MiB": "512MiB", "4 gb": "4GiB", "1.5G": "1536MiB", "8kB": "8KiB", "7B": "7",
	} {
		if n, err := Parse(text); err != nil || Format(n) != want {
			t.Errorf("%q: got %s, %v; want %s", text, Format(n), err, want)
		}
	}
	for _, text := range []string{"", "MiB", "-1", "NaN", "1e30", "4 apples", "1iB"} {
		if n, err := Parse(text); err == nil {
			t.Errorf("%q: got %d, want an error", text, n)
		}
	}
}

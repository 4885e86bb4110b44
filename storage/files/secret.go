package files

import (
	"fmt"
	"io"
	"strings"
)

const redacted = "[redacted]"

// A Secret is a key or a password. However it is printed, logged or encoded, it shows
// nothing; a conversion to string reveals it.
type Secret string

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, redacted) // fmt's own buffer cannot fail
}

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// maxForeignText bounds what an error quotes from another server.
const maxForeignText = 400

// Redact makes text from another server, which may repeat what it was sent, fit for
// an error: short, on one line, and without any of the secrets.
func Redact(text string, secrets ...Secret) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, string(secret), redacted)
		}
	}
	if text = strings.Join(strings.Fields(text), " "); len(text) > maxForeignText {
		text = text[:maxForeignText] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

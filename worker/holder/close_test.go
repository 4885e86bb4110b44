package holder

import (
	"net"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

// A lateListener does something while it is being closed.
type lateListener struct {
	net.Listener
	meanwhile func()
}

func (l lateListener) Close() error {
	l.meanwhile()
	return nil
}

// Close waits for copies and repairs, which begin by asking for the containers.
func TestWhatCloseWaitsForMayAskForTheContainers(t *testing.T) {
	h := New(Config{DataDir: t.TempDir()}, 0)
	var refusal error
	h.Connect(Network{Raft: lateListener{meanwhile: func() { _, refusal = h.Claim() }}})
	if err := h.Close(); err != nil || sqlerr.CodeOf(refusal) != sqlerr.AdminShutdown {
		t.Errorf("Close gave %v, and Claim %v", err, refusal)
	}
}

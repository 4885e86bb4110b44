package files_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/querndb/quern/storage/files"
)

// Workers make their shared folders while others look for them.
func TestARootMayAppearWhileItIsResolved(t *testing.T) {
	root := filepath.Join(t.TempDir(), "coming")
	var churn sync.WaitGroup
	defer churn.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	churn.Go(func() {
		for ctx.Err() == nil {
			_ = os.Mkdir(root, 0o700)
			_ = os.Remove(root)
		}
	})
	for range 5000 {
		if _, err := files.NewGuard(files.Roots{Write: []string{root}}); err != nil {
			t.Fatal(err)
		}
	}
}

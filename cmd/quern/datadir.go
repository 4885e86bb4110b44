package main

import (
	"os"

	"github.com/querndb/quern/worker/holder"
)

// nodeArgs returns the arguments by which child workers get a data directory, and what
// removes it if it is temporary. They remove their own parts too, in case this process is killed.
func nodeArgs(dataDir string) (args []string, remove func()) {
	config := holder.In(dataDir)
	if !config.Temporary {
		return []string{"--data-dir=" + dataDir}, func() {}
	}
	return []string{"--data-dir=" + config.DataDir, "--temporary-data"}, func() { _ = os.RemoveAll(config.DataDir) } // nothing can be done if it stays
}

package hdfs

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/filestest"
)

func TestBehaviour(t *testing.T) {
	root := os.Getenv("QUERN_TEST_HDFS")
	if root == "" {
		t.Skip("QUERN_TEST_HDFS names no folder, such as hdfs://namenode:8020/tmp")
	}
	_, authority, _ := files.SplitURL(root)
	filestest.Run(t, New(authority, "", nil), files.Join(root, rand.Text()))
}

func TestSomethingElseThanANameNodeIsNamed(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	t.Setenv("HADOOP_HOME", "")
	listener := rpctest.Listen(t)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	path := "hdfs://" + listener.Addr().String() + "/f"
	if _, err := New(listener.Addr().String(), "me", nil).Stat(t.Context(), path); sqlerr.CodeOf(err) != sqlerr.IOError || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}

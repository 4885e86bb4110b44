package main

import (
	"context"
	"encoding/json"
	"os"

	"github.com/querndb/quern/storage/files"
)

// ready is the JSON of a ready file: a process id and addresses, by service.
type ready struct {
	PID       int    `json:"pid"`
	Flight    string `json:"flight,omitempty"`
	Postgres  string `json:"postgres,omitempty"`
	Control   string `json:"control,omitempty"`
	HTTP      string `json:"http,omitempty"`
	ML        string `json:"ml,omitempty"`
	DataNode  string `json:"datanode,omitempty"`
	Exchange  string `json:"exchange,omitempty"`
	Broker    string `json:"broker,omitempty"`
	Raft      string `json:"raft,omitempty"`
	Container string `json:"container,omitempty"`
	Views     string `json:"views,omitempty"`
	Engine    string `json:"engine,omitempty"`
}

// clusterReady is the JSON of a cluster's ready file.
type clusterReady struct {
	Coordinator ready   `json:"coordinator"`
	Workers     []ready `json:"workers"`
}

// announce tells the parent process and the ready file that the server serves.
func (f *serverFlags) announce(r ready) error {
	r.PID = os.Getpid()
	if f.supervised {
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			return err
		}
	}
	return writeReadyFile(f.readyFile, r)
}

// writeReadyFile makes the file appear whole. With no path it does nothing.
func writeReadyFile(path string, content any) error {
	if path == "" {
		return nil
	}
	path, err := files.Absolute(path)
	if err != nil {
		return err
	}
	file, err := files.Local{}.Create(context.Background(), path)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := json.NewEncoder(file).Encode(content); err != nil {
		return err
	}
	return file.Close()
}

// removeReadyFile keeps a script from trusting the addresses of a run that is over.
func removeReadyFile(path string) {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		_ = os.Remove(path) // if it stays, writing it fails or replaces it
	}
}

package quern

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"strconv"
	"sync"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/holder"
)

func init() { sql.Register("quern", sqlDriver{}) }

// Config sets up an engine. The zero value is usable.
type Config struct {
	// Tables is a folder, each data file or folder in which is a table.
	Tables string
	// DataDir keeps the catalog and the native tables. If it is "", they last as long as the engine.
	DataDir string
	// Threads is how many threads run queries; 0 means one for each processor.
	Threads int
	// Memory is the bytes that the engine keeps within by spilling; 0 means most of the machine's.
	Memory int64
	// Cache is the part of Memory that keeps column data between queries. 0 means a
	// quarter, and a negative number none.
	Cache int64
	// SpillDir holds what does not fit in memory; "" means the temporary folder.
	SpillDir string
}

// NewConnector starts an engine, for [sql.OpenDB]. Closing the sql.DB stops it.
func NewConnector(config Config) (driver.Connector, error) {
	cache := max(config.Cache, 0)
	if config.Cache == 0 {
		cache = worker.DefaultCache
	}
	w, err := worker.New(worker.Config{
		Threads: config.Threads, Memory: config.Memory, Cache: cache, SpillDir: config.SpillDir, Node: holder.In(config.DataDir),
	})
	if err != nil {
		return nil, publish(err)
	}
	c, err := coordinator.New(coordinator.Config{
		Store: w.Store(), Exchange: w.Exchange(), Tables: config.Tables, DataDir: config.DataDir, SpillDir: config.SpillDir,
	})
	if err != nil {
		return nil, errors.Join(publish(err), w.Close())
	}
	w.Attach(c)
	c.Embed(w, w.Threads(), w.Memory().Limit())
	return &engine{c, sync.OnceValue(func() error { return errors.Join(c.Close(), w.Close()) })}, nil
}

// An engine is a coordinator and its one worker.
type engine struct {
	coordinator *coordinator.Coordinator
	close       func() error
}

func (e *engine) Connect(context.Context) (driver.Conn, error) {
	return &conn{session: e.coordinator.NewSession()}, nil
}

func (*engine) Driver() driver.Driver { return sqlDriver{} }

func (e *engine) Close() error { return e.close() }

type sqlDriver struct{}

func (sqlDriver) OpenConnector(name string) (driver.Connector, error) {
	config, err := parseName(name)
	if err != nil {
		return nil, publish(err)
	}
	return NewConnector(config)
}

// Open returns a connection with an engine of its own. Package sql never calls it.
func (d sqlDriver) Open(name string) (driver.Conn, error) {
	connector, err := d.OpenConnector(name)
	if err != nil {
		return nil, err
	}
	e := connector.(*engine)
	return &conn{session: e.coordinator.NewSession(), owned: e}, nil
}

func parseName(name string) (config Config, err error) {
	values, err := url.ParseQuery(name)
	if err != nil {
		return config, sqlerr.New(sqlerr.InvalidParameterValue, "the data source name is not a URL query: %w", err)
	}
	for key := range values {
		switch value := values.Get(key); key {
		case "tables":
			config.Tables = value
		case "data_dir":
			config.DataDir = value
		case "spill_dir":
			config.SpillDir = value
		case "threads":
			config.Threads, err = strconv.Atoi(value)
		case "memory":
			config.Memory, err = bytesize.Parse(value)
		case "cache":
			if config.Cache, err = bytesize.Parse(value); config.Cache == 0 {
				config.Cache = -1
			}
		default:
			err = errors.New("the keys are tables, data_dir, threads, memory, cache and spill_dir")
		}
		if len(values[key]) > 1 {
			err = errors.New("it is given more than once")
		}
		if err != nil {
			return config, sqlerr.New(sqlerr.InvalidParameterValue, "%q in the data source name: %w", key, err)
		}
	}
	return config, nil
}

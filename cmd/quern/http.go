package main

import (
	"net"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel/metric"

	"github.com/querndb/quern/internal/httpd"
)

const defaultHTTP = "127.0.0.1:32080"

// httpFlags place a process's HTTP port.
type httpFlags struct {
	httpAddress string
	httpHosts   []string
}

var httpFlagNames = []string{"http", "http-host"}

func (f *httpFlags) register(flags *pflag.FlagSet, address, what string) {
	flags.StringVar(&f.httpAddress, "http", address, "serve "+what+" at `HOST:PORT`; \"\" serves none")
	flags.StringArrayVar(&f.httpHosts, "http-host", nil, "answer HTTP requests that call this process `NAME`; may be repeated")
}

// serveHTTP opens the HTTP port, unless it is turned off, with the instruments that
// measure adds. It returns the port's address, and what closes it.
func (f *serverFlags) serveHTTP(port httpFlags, config httpd.Config, measure func(metric.Meter) error) (address string, stop func(), err error) {
	if port.httpAddress == "" {
		return "", func() {}, nil
	}
	if config.Metrics, err = httpd.NewMetrics(version()); err != nil {
		return "", nil, err
	}
	if err := measure(config.Metrics); err != nil {
		return "", nil, err
	}
	listener, err := f.listen("http", port.httpAddress)
	if err != nil {
		return "", nil, err
	}
	host, _, _ := net.SplitHostPort(port.httpAddress)
	config.Hosts = append([]string{host, f.advertise}, port.httpHosts...)
	return f.address(listener), httpd.Serve(listener, config).Close, nil
}

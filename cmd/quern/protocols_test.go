//go:build unix

package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/querndb/quern/idl/ozone"
)

// A declaredService is one of idl/. A gRPC service has its package in path.
type declaredService struct {
	name, path string
	calls      []string
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// eachSource visits the files under some folder of the repository whose names match a pattern.
func eachSource(folder, pattern string, visit func(path, text string)) {
	wanted := regexp.MustCompile(pattern)
	must(0, filepath.WalkDir(filepath.Join("../..", folder), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && wanted.MatchString(path) && !strings.HasSuffix(path, "_test.go") {
			visit(path, string(must(os.ReadFile(path))))
		}
		return err
	}))
}

func declaredServices() (services []declaredService) {
	eachSource("idl", `\.(thrift|proto)$`, func(path, text string) {
		text = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`).ReplaceAllString(text, "")
		for _, match := range regexp.MustCompile(`(?ms)^service (\w+) \{(.*?)^\}`).FindAllStringSubmatch(text, -1) {
			service := declaredService{name: match[1], calls: submatches(`(?m)^\s*\S+ (\w+) ?\(`, match[2])}
			if strings.HasSuffix(path, ".proto") {
				service.path = "/" + submatches(`package (\S+);`, text)[0] + "." + service.name + "/"
			}
			services = append(services, service)
		}
	})
	return services
}

// listedCalls returns the names in the first cells of the tables of calls, which must each say something more.
func listedCalls(t *testing.T) (names []string) {
	eachSource("docs", `protocols(-iotdb)?\.md$|containers\.md$`, func(_, text string) {
		for _, table := range submatches(`(?m)^\| (?:Call|Command|Task) \|.*\n\|[-|]+\n((?:\|.*\n)+)`, text) {
			for row := range strings.Lines(table) {
				cells := strings.Split(row, "|")
				if first, _, _ := strings.Cut(cells[1], " with "); len(cells) > 3 && strings.TrimSpace(cells[2]) != "" {
					names = append(names, submatches("`(\\w+)`", first)...)
				} else {
					t.Errorf("this row does not say what the call does: %s", row)
				}
			}
		}
	})
	return names
}

func TestTheDocsListEveryCall(t *testing.T) {
	var declared []string
	upstream := 0
	for _, service := range declaredServices() {
		declared = append(declared, service.calls...)
		if slices.Contains([]string{"IDataNodeRPCService", "MPPDataExchangeService", "IMLNodeInternalRPCService"}, service.name) {
			upstream += len(service.calls)
		}
	}
	if upstream != 74 {
		t.Errorf("IoTDB's services have 74 calls, and idl/ has %d", upstream)
	}
	for command := range ozone.Type_value {
		declared = append(declared, command)
	}
	tasks := submatches(`(?s)enum MVTaskType \{(.*?)\}`, string(must(os.ReadFile("../../idl/maintenance.thrift"))))[0]
	declared = slices.Concat(declared, submatches(`(?m)^\s*([A-Z_]+)\b`, tasks), []string{"abort_epoch"})
	listed := listedCalls(t)
	for _, name := range declared {
		if !slices.Contains(listed, name) {
			t.Errorf("no table of calls in the docs has %s", name)
		}
	}
	var registered []string
	for _, folder := range []string{"worker", "exchange", "coordinator"} {
		eachSource(folder, `\.go$`, func(_, text string) {
			registered = append(registered, submatches(`"(\w+)"(?::|\] =)\s+rpc\.Handle`, text)...)
		})
	}
	for _, name := range slices.Concat(listed, registered) {
		if !slices.Contains(declared, name) {
			t.Errorf("%s is in the docs or is served, and is not in idl/", name)
		}
	}
}

// A stub is the arguments of a call, with so many of their bytes.
type stub int

func (s stub) Write(ctx context.Context, p thrift.TProtocol) error {
	if s == 0 {
		return nil
	}
	return p.WriteFieldStop(ctx)
}

func (stub) Read(ctx context.Context, p thrift.TProtocol) error { return p.Skip(ctx, thrift.STRUCT) }

// servesThrift sends a framed call with no arguments at all, which is malformed, so that
// none takes effect. An unframed one must be whole, and lacks only its request.
func servesThrift(t *testing.T, address, method string, framed bool) bool {
	config := &thrift.TConfiguration{SocketTimeout: patience}
	transport, arguments := thrift.TTransport(thrift.NewTSocketConf(address, config)), stub(1)
	if framed {
		transport, arguments = thrift.NewTFramedTransportConf(transport, config), 0
	}
	must(0, transport.Open())
	defer transport.Close()
	protocol := thrift.NewTBinaryProtocolConf(transport, config)
	_, err := thrift.NewTStandardClient(protocol, protocol).Call(t.Context(), method, arguments, stub(0))
	exception, answered := errors.AsType[thrift.TApplicationException](err)
	return err == nil || answered && exception.TypeId() != thrift.UNKNOWN_METHOD
}

func servesGRPC(t *testing.T, address, method string) bool {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	defer conn.Close()
	code := status.Code(conn.Invoke(t.Context(), method, new(emptypb.Empty), new(emptypb.Empty)))
	return code != codes.Unimplemented && code != codes.Unavailable
}

func TestEveryDeclaredCallIsServed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "ready.json")
	start(t, "", "cluster", "--threads=1", "--ready-file", path).line()
	ports := awaitReadyFile[struct {
		Coordinator map[string]any
		Workers     []map[string]any
	}](t, path)
	head, worker := ports.Coordinator, ports.Workers[0]
	addresses := map[string]any{
		"IDataNodeRPCService": worker["datanode"], "QuernNodeService": worker["datanode"], "MPPDataExchangeService": worker["exchange"],
		"IMLNodeInternalRPCService": head["ml"], "QuernViewService": worker["views"], "TPaloBrokerService": worker["broker"],
		"XceiverClientProtocolService": worker["container"], "IntraDatanodeProtocolService": worker["container"],
		"SCQLEngineService": worker["engine"], "Coordinator": head["control"],
	}
	for _, service := range declaredServices() {
		address, _ := addresses[service.name].(string)
		if service.name == "PartyLink" { // which takes only a trusted party's key
			continue
		} else if address == "" {
			t.Errorf("%s has no port", service.name)
			continue
		}
		serves := func(call string) bool {
			if service.path != "" {
				return servesGRPC(t, address, service.path+call)
			}
			return servesThrift(t, address, call, service.name != "TPaloBrokerService")
		}
		if serves("noSuchCall") {
			t.Errorf("%s seems to serve every name", service.name)
		}
		for _, call := range service.calls {
			if !serves(call) {
				t.Errorf("%s does not serve %s", service.name, call)
			}
		}
	}
}

package scql

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	grpccodes "google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/worker/scql/graph"
	"github.com/querndb/quern/worker/scql/link"
)

type request = pb.RunExecutionPlanRequest

// copying has alice publish a number of bob's.
func copying() *draft {
	d := &draft{}
	return d.publish(d.rows(bob, "I", "(42)")...)
}

// endless has alice wait for a query of bob's that never ends.
func endless() *draft {
	d := &draft{}
	return d.publish(d.sql(bob, "I", "select max(n % 977) from generate_series(1, 900000000000000) as g(n)")...)
}

func TestRequestsThatAreRefusedAlone(t *testing.T) {
	all := serve(t, 2, func(_ int, _ string, file *PartyFile) {
		file.Callbacks, file.DumpDir, file.Tables = []string{"http://127.0.0.1:1/cb"}, "out", []OfferedTable{{Name: "db.t"}}
	})
	all[bob].engine.observe = func(int, []byte) { t.Error("a message moved") }
	_, stranger, _ := link.GenerateKey()
	replan := func(build func(d *draft, x tensor)) func(*request) {
		return func(r *request) {
			d := &draft{}
			build(d, d.rows(alice, "S", "('x')")[0])
			r.Graph = d.graph(alice)
		}
	}
	for want, spoil := range map[string]func(*request){
		"job_id":                  func(r *request) { r.JobParams = nil },
		"ranks":                   func(r *request) { r.JobParams.Parties[1].Rank = 0 },
		"not among the parties":   func(r *request) { r.JobParams.PartyCode = "dave" },
		"not this worker's":       func(r *request) { r.JobParams.Parties[alice].PublicKey = stranger },
		"not the trusted one":     func(r *request) { r.JobParams.Parties[bob].PublicKey = stranger },
		`"dave" is not trusted`:   func(r *request) { r.JobParams.Parties[bob].Code = "dave" },
		"HOST:PORT":               func(r *request) { r.JobParams.Parties[bob].Host = "" },
		"REF2K":                   func(r *request) { r.JobParams.SpuRuntimeCfg.Protocol = pb.ProtocolKind_REF2K },
		"FM32":                    func(r *request) { r.JobParams.SpuRuntimeCfg.Field = pb.FieldType_FM32 },
		"time_zone":               func(r *request) { r.JobParams.TimeZone = "Europe/Oslo" },
		"lack that of rank 1":     func(r *request) { delete(r.GraphChecksum.SubGraphChecksums, "1") },
		"no graph":                func(r *request) { r.Graph = nil },
		`operator "Frobnicate"`:   func(r *request) { r.Graph.Nodes["1"].OpType = "Frobnicate" },
		"graph lacks it":          func(r *request) { delete(r.Graph.Nodes, "1") },
		"never runs":              func(r *request) { r.Graph.Nodes["9"] = r.Graph.Nodes["1"] },
		"input_party_codes needs": func(r *request) { r.Graph.Nodes["1"].Attributes = nil },
		"no earlier node":         func(r *request) { slices.Reverse(r.Graph.Policy.Pipelines[0].Subdags) },
		"TENSORSTATUS_SECRET":     replan(func(d *draft, x tensor) { d.op("IsNull", "B", with{"In": d.move(inSecret, x)}) }),
		"secret strings":          replan(func(d *draft, x tensor) { d.op("ReduceMax", "S", with{"In": d.move(inSecret, x)}) }),
		"cannot take STRING":      replan(func(d *draft, x tensor) { d.op("Add", "S", with{"Left": x, "Right": x}) }),
		"one SELECT":              replan(func(d *draft, _ tensor) { d.sql(alice, "I", "drop table db.t") }),
		"func_options": replan(func(d *draft, x tensor) {
			d.op("ArrowFunc", "S", with{"In": x, "func_name": "utf8_trim", "func_options": "AAAA"})
		}),
		"for writing": replan(func(d *draft, x tensor) {
			d.sink("InsertTable", with{"In": x, "table_name": "db.t", "column_names": "x"})
		}),
		"does not offer": replan(func(d *draft, _ tensor) {
			d.nodes[0].Attributes["table_refs"] = &pb.AttributeValue{Value: &pb.AttributeValue_T{T: literal("db.other")}}
		}),
		"dump_dir": replan(func(d *draft, x tensor) {
			d.sink("DumpFile", with{"In": x, "file_path": "../a.csv", "field_deliminator": ",", "line_terminator": "\n", "quoting_style": 0})
		}),
	} {
		r := all.requests(copying())[alice]
		spoil(r)
		wantStatus(t, must(all[alice].RunExecutionPlan(asDriver(), r)).Status, pb.Code_UNKNOWN_ENGINE_ERROR, want)
	}
	for _, callback := range []string{"", "http://127.0.0.1:1/other", "http://127.0.0.1:1/cbx", "http://127.0.0.1:1/cb/../x", "https://127.0.0.1:1/cb", "http://u@127.0.0.1:1/cb"} {
		r := all.requests(copying())[alice]
		r.Async, r.CallbackUrl = true, callback
		wantStatus(t, must(all[alice].RunExecutionPlan(asDriver(), r)).Status, pb.Code_BAD_REQUEST, "callback_url")
	}
}

func TestRunSQLReadsOnlyWhatIsOffered(t *testing.T) {
	all := serve(t, 1, func(_ int, dir string, _ *PartyFile) { write(filepath.Join(dir, "t.csv"), "a\n1\n") })
	for _, from := range []string{"db.t", "t", "read_csv('" + filepath.Join(all[0].dir, "t.csv") + "')"} {
		d := &draft{}
		wantStatus(t, all.send(all.requests(d.publish(d.sql(alice, "I", "select a from "+from)...)))[0].Status, pb.Code_UNKNOWN_ENGINE_ERROR, "42501")
	}
}

func TestPartiesThatDisagreeStopAtTheGreeting(t *testing.T) {
	all := serve(t, 2, nil)
	var messages atomic.Int32
	all[alice].engine.observe = func(int, []byte) { messages.Add(1) }
	for want, spoil := range map[string]func(*request){
		"another graph checksum": func(r *request) { r.GraphChecksum.WholeGraphChecksum = "other" },
		"another plan":           func(r *request) { r.Graph.Nodes["1"].NodeName = "other" },
	} {
		requests := all.requests(copying())
		spoil(requests[bob])
		responses := all.send(requests)
		for _, response := range responses {
			wantStatus(t, response.Status, pb.Code_UNKNOWN_ENGINE_ERROR, "")
		}
		if got := responses[alice].Status.Message + responses[bob].Status.Message; !strings.Contains(got, want) || messages.Swap(0) > 1 {
			t.Errorf("got %s", got)
		}
	}
}

func TestALinkNeedsTheKeyItself(t *testing.T) {
	all, others := serve(t, 2, nil), serve(t, 2, nil)
	t.Run("of the party that is called", func(t *testing.T) {
		r := all.requests(copying())[bob]
		r.JobParams.Parties[alice].Host = others[alice].address
		wantStatus(t, must(all[bob].RunExecutionPlan(asDriver(), r)).Status, pb.Code_UNKNOWN_ENGINE_ERROR, "does not hold the key")
	})
	// call opens a link to alice with bob's certificate and the given private key.
	call := func(key ed25519.PrivateKey) *grpc.ClientConn {
		config := all[bob].engine.hub.TLS()
		config.Certificates = []tls.Certificate{{Certificate: config.Certificates[0].Certificate, PrivateKey: key}}
		conn := must(grpc.NewClient(all[alice].address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithAuthority(link.ServerName)))
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	_, err := pb.NewSCQLEngineServiceClient(call(others[bob].engine.config.Party.key)).StopJob(asDriver(), &pb.StopJobRequest{JobId: "job"})
	if status.Code(err) != grpccodes.Unavailable {
		t.Errorf("with bob's public key alone, got %v", err)
	}
	_, err = pb.NewSCQLEngineServiceClient(call(all[bob].engine.config.Party.key)).StopJob(asDriver(), &pb.StopJobRequest{JobId: "job"})
	if status.Code(err) != grpccodes.Unimplemented {
		t.Errorf("a peer that calls the engine got %v", err)
	}
}

func TestTheCredentialAndTheJobID(t *testing.T) {
	all := serve(t, 1, nil)
	s, nobody := all[0], context.Background()
	wantStatus(t, must(s.RunExecutionPlan(nobody, &request{})).Status, pb.Code_UNAUTHENTICATED, "Credential")
	wantStatus(t, must(s.QueryJobStatus(nobody, &pb.QueryJobStatusRequest{JobId: "x"})).Status, pb.Code_UNAUTHENTICATED, "")
	wantStatus(t, must(s.StopJob(nobody, &pb.StopJobRequest{JobId: "x"})), pb.Code_UNAUTHENTICATED, "")
	wantStatus(t, must(s.QueryJobStatus(asDriver(), &pb.QueryJobStatusRequest{})).Status, pb.Code_INVALID_ARGUMENT, "")
	wantStatus(t, must(s.StopJob(asDriver(), &pb.StopJobRequest{})), pb.Code_INVALID_ARGUMENT, "")
	wantStatus(t, must(s.QueryJobStatus(asDriver(), &pb.QueryJobStatusRequest{JobId: "x"})).Status, pb.Code_NOT_FOUND, "")
	wantStatus(t, must(s.StopJob(asDriver(), &pb.StopJobRequest{JobId: "x"})), pb.Code_OK, "")
}

func TestHTTP(t *testing.T) {
	all := serve(t, 1, nil)
	d := &draft{}
	plan := string(must(protojson.Marshal(all.requests(d.publish(d.rows(alice, "I", "(42)")...))[0])))
	for _, c := range []struct{ method, header, body, want string }{
		{"RunExecutionPlan", "Credential", strings.Replace(plan, "{", `{"from_the_future": 1,`, 1), `"int64_data":["42"]`},
		{"RunExecutionPlan", "Other", plan, `"code":101`},
		{"RunExecutionPlan", "Origin", plan, "web page"},
		{"RunExecutionPlan", "Credential", "{", "cannot read"},
		{"QueryJobStatus", "Credential", `{"job_id": "x"}`, `"code":140`},
		{"StopJob", "Credential", `{"job_id": "x"}`, `"code":0`},
	} {
		r := must(http.NewRequest(http.MethodPost, "http://"+all[0].address+"/SCQLEngineService/"+c.method, strings.NewReader(c.body)))
		r.Header.Set(c.header, credential)
		response := must(reporter.Do(r))
		if got := string(must(io.ReadAll(response.Body))); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.method, got, c.want)
		}
		response.Body.Close()
	}
}

func (s *site) state() *pb.QueryJobStatusResponse {
	return must(s.QueryJobStatus(asDriver(), &pb.QueryJobStatusRequest{JobId: "job"}))
}

func TestAsynchronousJobsReport(t *testing.T) {
	reports, answers := make(chan string), make(chan int)
	broker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cb/alice" {
			reports <- strings.ReplaceAll(string(must(io.ReadAll(r.Body))), " ", "")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(<-answers)
		} else if r.URL.Path != "/cb/bob" {
			t.Errorf("a report went to %s", r.URL)
		}
	}))
	defer broker.Close()
	all := serve(t, 2, func(_ int, _ string, file *PartyFile) { file.Callbacks = []string{broker.URL + "/cb"} })
	start := func(d *draft) {
		requests := all.requests(d)
		for rank, r := range requests {
			r.Async, r.CallbackUrl = true, broker.URL+"/cb/"+codes[rank]
		}
		for _, response := range all.send(requests) {
			wantStatus(t, response.Status, pb.Code_OK, "")
		}
	}
	forgotten := func() bool { return all[alice].state().Status.Code == 140 && all[bob].state().Status.Code == 140 }

	start(copying())
	for _, answer := range []int{http.StatusTemporaryRedirect, http.StatusOK} {
		if got := <-reports; !strings.Contains(got, `"elem_type":4`) || !strings.Contains(got, `"int64_data":["42"]`) || !strings.Contains(got, `"job_id":"job"`) {
			t.Errorf("got %s", got)
		}
		if got := all[alice].state(); got.JobState != pb.JobState_JOB_SUCCEEDED || got.Progress.ExecutedStages != 2 || got.Progress.IoStats.RecvBytes == 0 {
			t.Errorf("while reporting, got %v", got)
		}
		answers <- answer
	}
	eventually(t, "the job is forgotten", forgotten)

	start(endless())
	eventually(t, "bob's query runs", func() bool { return all[bob].state().JobState == pb.JobState_JOB_RUNNING })
	if got := all[bob].state().Progress; got.StagesCount != 2 || got.ExecutedStages != 0 || got.RunningStages[0].Name != "RunSQL.0" {
		t.Errorf("got %v", got)
	}
	wantStatus(t, must(all[bob].RunExecutionPlan(asDriver(), all.requests(endless())[bob])).Status, pb.Code_UNKNOWN_ENGINE_ERROR, "already running")
	must(all[alice].StopJob(asDriver(), &pb.StopJobRequest{JobId: "job", Reason: "Timeout"}))
	if got := <-reports; !strings.Contains(got, `"code":320`) || !strings.Contains(got, "Timeout") {
		t.Errorf("got %s", got)
	}
	answers <- http.StatusOK
	eventually(t, "the job ends at both", forgotten)
	if got := all[bob].engine.Jobs(); len(got) != 2 || got[0].State != "failed (08006)" || got[1].State != "succeeded" || got[1].Progress != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAPartyThatLeavesFailsTheJobEverywhere(t *testing.T) {
	all := serve(t, 3, nil)
	go func() {
		eventually(t, "carol has joined", func() bool { return all[carol].state().Progress.GetIoStats().GetRecvActions() == 2 })
		all[carol].engine.worker.Close()
	}()
	for _, response := range all.send(all.requests(endless())) {
		wantStatus(t, response.Status, pb.Code_UNKNOWN_ENGINE_ERROR, "")
	}
}

func TestAPartyThatNeverComes(t *testing.T) {
	all := serve(t, 2, nil)
	for rank, r := range all.requests(copying()) {
		r.JobParams.LinkCfg.LinkRecvTimeoutSec = 1
		wantStatus(t, must(all[rank].RunExecutionPlan(asDriver(), r)).Status, pb.Code_UNKNOWN_ENGINE_ERROR, "08006")
	}
}

func TestAJobPastTheMemoryFailsAlone(t *testing.T) {
	all := serve(t, 1, nil)
	d := &draft{}
	x, out := d.sql(alice, "I", "select * from generate_series(1, 10000)"), d.fresh(alice, "II")
	d.add("Replicate", nil, with{"Left": x, "Right": x, "input_party_codes": []string{"alice", "alice"}}, with{"LeftOut": out[0], "RightOut": out[1]})
	wantStatus(t, all.send(all.requests(d))[0].Status, pb.Code_UNKNOWN_ENGINE_ERROR, "53200")
}

func TestNullsStayOutOfProtocols(t *testing.T) {
	all := serve(t, 2, nil)
	for _, build := range []func(d *draft, x []tensor){
		func(d *draft, x []tensor) { d.move(inSecret, x...) },
		func(d *draft, x []tensor) { d.move(inPublic, x...) },
		func(d *draft, x []tensor) { d.join(0, 0, x, d.rows(alice, "I", "(1)")) },
	} {
		d := &draft{}
		build(d, d.rows(bob, "I", "(1), (null)"))
		responses := all.send(all.requests(d))
		wantStatus(t, responses[bob].Status, pb.Code_UNKNOWN_ENGINE_ERROR, "cannot be NULL")
		wantStatus(t, responses[alice].Status, pb.Code_UNKNOWN_ENGINE_ERROR, "another party")
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(must(proto.Marshal(jointPlan(2).graph(alice))))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		g := &pb.SubGraph{}
		if proto.Unmarshal(encoded, g) != nil {
			return
		}
		if plan, err := graph.Compile(g, graph.Setting{Parties: codes}); err == nil && plan.Stages() != len(g.Nodes) {
			t.Errorf("%d stages for %d nodes", plan.Stages(), len(g.Nodes))
		}
	})
}

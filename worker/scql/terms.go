package scql

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"net"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/mpc/share"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker/scql/link"
)

const (
	// MaxParties bounds the parties of a job.
	MaxParties = 8
	// MaxJobIDBytes bounds a job's id.
	MaxJobIDBytes = 256
	// DefaultTimeout is how long a peer may be silent if the request does not say.
	DefaultTimeout = 30 * time.Second
	maxTimeout     = 24 * time.Hour
	// linkVersion changes with any change to what parties send each other.
	linkVersion = 1
)

// terms are the parameters of a job, checked.
type terms struct {
	id      string
	parties []link.Party // by rank
	self    int
	timeout time.Duration
	zone    time.Duration
}

func invalid(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func readTerms(request *pb.RunExecutionPlanRequest, party *Party) (t *terms, err error) {
	params := request.GetJobParams()
	seconds := params.GetLinkCfg().GetLinkRecvTimeoutSec()
	t = &terms{id: params.GetJobId(), timeout: cmp.Or(time.Duration(seconds)*time.Second, DefaultTimeout)}
	switch {
	case t.id == "" || len(t.id) > MaxJobIDBytes:
		return nil, invalid("job_id must have from 1 to %d bytes", MaxJobIDBytes)
	case seconds < 0 || seconds > int64(maxTimeout/time.Second):
		return nil, invalid("link_recv_timeout_sec must be from 0 to %d", maxTimeout/time.Second)
	}
	if t.zone, err = parseZone(params.TimeZone); err != nil {
		return nil, err
	}
	if err := t.readParties(params, party); err != nil {
		return nil, err
	}
	if len(t.parties) == 1 {
		return t, nil
	}
	for rank := range t.parties {
		if sums := request.GraphChecksum; sums.GetCheckGraphChecksum() && sums.SubGraphChecksums[strconv.Itoa(rank)] == "" {
			return nil, invalid("the graph's checksums lack that of rank %d", rank)
		}
	}
	return t, checkArithmetic(params.SpuRuntimeCfg)
}

func parseZone(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	clock, err := time.Parse("15:04", text[1:])
	if err != nil || len(text) != len("+00:00") || text[0] != '+' && text[0] != '-' || clock.Hour() >= 14 {
		return 0, invalid("time_zone must be +HH:MM or -HH:MM, under 14 hours, not %.20q", text)
	}
	offset := time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute
	if text[0] == '-' {
		offset = -offset
	}
	return offset, nil
}

func checkArithmetic(config *pb.RuntimeConfig) error {
	switch bits := config.GetFxpFractionBits(); {
	case config.GetProtocol() != pb.ProtocolKind_SEMI2K:
		return sqlerr.Unsupported("the protocol %v", config.GetProtocol())
	case config.Field != pb.FieldType_FM64:
		return sqlerr.Unsupported("the field %v", config.Field)
	case bits != 0 && bits != share.FractionBits:
		return sqlerr.Unsupported("fixed point with %d fraction bits", bits)
	}
	return nil
}

func (t *terms) readParties(params *pb.JobStartParams, self *Party) error {
	n := len(params.Parties)
	if n == 0 || n > MaxParties {
		return invalid("a job has from 1 to %d parties, not %d", MaxParties, n)
	}
	t.parties = make([]link.Party, n)
	for _, p := range params.Parties {
		switch {
		case p.Rank < 0 || int(p.Rank) >= n || t.parties[p.Rank].Code != "":
			return invalid("the ranks of the parties must be 0 to %d, each once", n-1)
		case p.Code == "" || slices.Contains(t.codes(), p.Code):
			return invalid("each party needs a code of its own, and %q is not", p.Code)
		}
		t.parties[p.Rank] = link.Party{Code: p.Code, Host: p.Host}
	}
	if t.self = slices.Index(t.codes(), params.PartyCode); t.self < 0 {
		return invalid("party_code %q is not among the parties", params.PartyCode)
	}
	if n == 1 && self.key == nil {
		return nil // there is no link to authenticate
	}
	for _, p := range params.Parties {
		if err := t.readKey(p, self); err != nil {
			return err
		}
	}
	return nil
}

func (t *terms) readKey(p *pb.JobStartParams_Party, self *Party) error {
	refuse := func(format string) error { return sqlerr.New(sqlerr.InsufficientPrivilege, format, p.Code) }
	if self.key == nil {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "this worker has no party key, so it runs no joint job")
	}
	key, err := link.ParsePublicKey(p.PublicKey)
	_, _, badHost := net.SplitHostPort(p.Host)
	switch isSelf := int(p.Rank) == t.self; {
	case err != nil:
		return invalid("the public_key of party %q is %v", p.Code, err)
	case isSelf && !key.Equal(self.key.Public().(ed25519.PublicKey)):
		return refuse("the public_key of party %q is not this worker's")
	case !isSelf && self.trusted[p.Code] == nil:
		return refuse("party %q is not trusted")
	case !isSelf && !key.Equal(self.trusted[p.Code]):
		return refuse("the public_key of party %q is not the trusted one")
	case slices.ContainsFunc(t.parties, func(other link.Party) bool { return key.Equal(other.Key) }):
		return refuse("party %q has the same key as another")
	case !isSelf && badHost != nil:
		return invalid("the host of party %q must be HOST:PORT", p.Code)
	}
	t.parties[p.Rank].Key = key
	return nil
}

func (t *terms) codes() []string {
	codes := make([]string, len(t.parties))
	for rank, p := range t.parties {
		codes[rank] = p.Code
	}
	return codes
}

// agree exchanges a Hello with each peer, and returns all the parties' salts together.
func (j *job) agree(salt []byte) (salts []byte, err error) {
	for rank := range j.parties {
		if rank != j.self {
			message, _ := proto.Marshal(j.hello(rank, salt)) // its strings came from a message
			if err := j.mesh.Send(rank, message); err != nil {
				return nil, err
			}
		}
	}
	for rank, party := range j.parties {
		theirs := &pb.Hello{Salt: salt}
		if rank != j.self {
			message, err := j.mesh.Recv(rank)
			if err != nil {
				return nil, err
			}
			if proto.Unmarshal(message, theirs) != nil {
				theirs.Reset()
			}
			if difference := differ(j.hello(rank, salt), theirs); difference != "" {
				return nil, sqlerr.New(sqlerr.ProtocolViolation, "party %q has %s", party.Code, difference)
			}
		}
		salts = append(salts, theirs.Salt...)
	}
	return salts, nil
}

func (j *job) hello(to int, salt []byte) *pb.Hello {
	sums := j.request.GraphChecksum
	hello := &pb.Hello{
		Version: linkVersion, JointNodes: j.plan.JointNodes(to), Salt: salt,
		CheckGraphChecksum: sums.GetCheckGraphChecksum(), WholeGraphChecksum: sums.GetWholeGraphChecksum(),
	}
	for _, p := range j.parties {
		hello.Parties = append(hello.Parties, p.Code+" "+link.FormatPublicKey(p.Key))
	}
	return hello
}

// differ says what keeps two parties from running together, or "".
func differ(ours, theirs *pb.Hello) string {
	switch {
	case ours.Version != theirs.Version:
		return "another version of the protocol between parties"
	case !slices.Equal(ours.Parties, theirs.Parties):
		return "another list of parties"
	case (ours.CheckGraphChecksum || theirs.CheckGraphChecksum) && ours.WholeGraphChecksum != theirs.WholeGraphChecksum:
		return "another graph checksum"
	case !slices.EqualFunc(ours.JointNodes, theirs.JointNodes, bytes.Equal):
		return "another plan: the nodes that it would run with this party differ"
	}
	return ""
}

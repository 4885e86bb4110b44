package datanode

import (
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/idl/common"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
)

// IoTDB's codes for the failures of calls on schemas.
const (
	statusSeveralErrors  = 302
	statusBarred         = 504
	statusMetadataFailed = 507

	// maxListedRegions bounds the regions of one call.
	maxListedRegions = 4096
)

var schemaStatuses = map[sqlerr.Code]int32{
	sqlerr.ProtocolViolation:     303,
	sqlerr.ProgramLimitExceeded:  303,
	sqlerr.InvalidParameterValue: 303,
	sqlerr.InvalidSchemaName:     500,
	sqlerr.DuplicateTable:        503,
	sqlerr.SeriesBarred:          statusBarred,
	sqlerr.UndefinedTable:        statusNoSuchPath,
	sqlerr.InvalidName:           509,
	sqlerr.UndefinedObject:       512,
	sqlerr.SyntaxError:           700,
	sqlerr.UndefinedRegion:       2206,
}

func schemaStatus(err error) *common.TSStatus {
	if code, known := schemaStatuses[sqlerr.CodeOf(err)]; known {
		return rpc.Status(code, err)
	}
	return rpc.Status(statusMetadataFailed, err)
}

func statusError(status *common.TSStatus) error {
	return fmt.Errorf("%d: %s", status.Code, status.GetMessage())
}

// inEachRegion tries do with every region that a call lists. If any fails, the status has
// that of each.
func (n *node) inEachRegion(regions []*common.TConsensusGroupId, kind cluster.RegionKind, do func(i int, route cluster.Route) error) *common.TSStatus {
	if len(regions) > maxListedRegions {
		return schemaStatus(sqlerr.New(sqlerr.ProgramLimitExceeded, "a call may list %d regions", maxListedRegions))
	}
	each := make([]*common.TSStatus, len(regions))
	for i, id := range regions {
		if route := n.holder.Route(plan.RegionID(id.ID)); route.Kind != kind || id.Type != common.TConsensusGroupType(kind) {
			each[i] = schemaStatus(sqlerr.New(sqlerr.UndefinedRegion, "there is no %v %d", common.TConsensusGroupType(kind), id.ID))
		} else {
			each[i] = schemaStatus(do(i, route))
		}
	}
	if failed := slices.IndexFunc(each, func(s *common.TSStatus) bool { return s.Code != rpc.StatusSuccess }); failed >= 0 {
		return &common.TSStatus{Code: statusSeveralErrors, Message: each[failed].Message, SubStatus: each}
	}
	return success()
}

// patterns are those of a call, each of which is legal.
type patterns struct {
	*seriespath.Set
	texts []string
}

// text is how a procedure takes them.
func (p patterns) text() string { return strings.Join(p.texts, ",") }

func (p patterns) andBelow() (patterns, error) {
	texts := slices.Clone(p.texts)
	for _, text := range p.texts {
		texts = append(texts, text+".**")
	}
	return parsePatterns(texts...)
}

func readPatterns(tree []byte) (patterns, error) {
	var message pb.PathPatterns
	if err := codec.UnmarshalSchema(tree, &message); err != nil {
		return patterns{}, err
	}
	return parsePatterns(message.Patterns...)
}

func parsePatterns(texts ...string) (p patterns, err error) {
	if len(texts) == 0 {
		texts = []string{seriespath.Format()} // which is no series
	}
	parsed := make([]seriespath.Pattern, min(len(texts), seriespath.MaxPatterns+1))
	for i := range parsed {
		if parsed[i], err = seriespath.Parse(texts[i]); err != nil {
			return p, err
		}
	}
	p.Set, err = seriespath.NewSet(parsed...)
	p.texts = texts
	return p, err
}

// devicePath reads the path of one table, view or type.
func devicePath(text string) (schema, name string, err error) {
	p, err := seriespath.Parse(text)
	if err != nil {
		return "", "", err
	}
	if names, _ := p.Names(); len(names) == 2 {
		return names[0], names[1], nil
	}
	return "", "", sqlerr.New(sqlerr.InvalidName, "%.200q is not a legal path here: it must be root.schema.name, with no wildcard", text)
}

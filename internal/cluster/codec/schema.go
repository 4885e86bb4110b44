package codec

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// SchemaVersion is that of the messages of idl/schema.proto.
const SchemaVersion = 1

// SchemaCommand returns the stored and the wire form of an edit.
func SchemaCommand(edit cluster.SchemaEdit) *pb.SchemaCommand {
	c := &pb.SchemaCommand{Version: RegionVersion, Revision: edit.Revision, Replace: edit.Replace}
	for _, key := range edit.Deletes {
		c.Deletes = append(c.Deletes, []byte(key))
	}
	for _, entry := range edit.Puts {
		c.Puts = append(c.Puts, &pb.SchemaCommand_Put{Key: []byte(entry.Key), Value: entry.Value})
	}
	return c
}

// UnmarshalSchemaEdit reads an encoded SchemaCommand.
func UnmarshalSchemaEdit(encoded []byte) (cluster.SchemaEdit, error) {
	var c pb.SchemaCommand
	if err := proto.Unmarshal(encoded, &c); err != nil {
		return cluster.SchemaEdit{}, err
	}
	edit := cluster.SchemaEdit{Revision: c.Revision, Replace: c.Replace}
	for _, key := range c.Deletes {
		edit.Deletes = append(edit.Deletes, string(key))
	}
	for _, put := range c.Puts {
		edit.Puts = append(edit.Puts, cluster.SchemaEntry{Key: string(put.Key), Value: put.Value})
	}
	return edit, CheckRegionVersion(c.Version)
}

// A SchemaMessage is one of idl/schema.proto that travels alone.
type SchemaMessage interface {
	proto.Message
	GetVersion() uint32
}

// UnmarshalSchema reads a message, which must be of SchemaVersion.
func UnmarshalSchema(encoded []byte, into SchemaMessage) error {
	if proto.Unmarshal(encoded, into) != nil || into.GetVersion() != SchemaVersion {
		return sqlerr.New(sqlerr.ProtocolViolation, "the binary field must be a %s of version %d", proto.MessageName(into), SchemaVersion)
	}
	return nil
}

package ozone

import (
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/storage/container"
)

// regionKey is the metadata that shows the owner of a table's container.
const regionKey = "quern.region"

func (c *call) createContainer(body *pb.CreateContainerRequestProto) (*response, error) {
	err := c.store.Create(c.id, container.State(body.GetState()), body.GetReplicaIndex(), fromPairs(body.Metadata))
	return &response{CreateContainer: &pb.CreateContainerResponseProto{}}, err
}

func (c *call) readContainer(*pb.ReadContainerRequestProto) (*response, error) {
	info, err := c.store.Describe(c.id)
	return &response{ReadContainer: &pb.ReadContainerResponseProto{ContainerData: toContainer(info)}}, err
}

func (c *call) updateContainer(body *pb.UpdateContainerRequestProto) (*response, error) {
	err := c.store.Update(c.id, fromPairs(body.Metadata), body.GetForceUpdate())
	return &response{UpdateContainer: &pb.UpdateContainerResponseProto{}}, err
}

func (c *call) deleteContainer(body *pb.DeleteContainerRequestProto) (*response, error) {
	return &response{DeleteContainer: &pb.DeleteContainerResponseProto{}}, c.store.Drop(c.id, body.GetForceDelete())
}

func (c *call) closeContainer(*pb.CloseContainerRequestProto) (*response, error) {
	root, err := c.store.Seal(c.id)
	return &response{CloseContainer: &pb.CloseContainerResponseProto{Hash: new(fmt.Sprintf("%08x", root)), ContainerID: &c.id}}, err
}

func (c *call) listContainer(body *pb.ListContainerRequestProto) (*response, error) {
	count, list := maxListed, &pb.ListContainerResponseProto{}
	if body.GetCount() > 0 {
		count = int(min(body.GetCount(), maxListed))
	}
	for _, entry := range c.store.List() {
		if entry.ID < c.id || len(list.ContainerData) == count {
			continue
		}
		info, err := c.store.Describe(entry.ID)
		if err == nil {
			list.ContainerData = append(list.ContainerData, toContainer(info))
		} else if !errors.Is(err, container.ErrNotFound) {
			return nil, err
		}
	}
	return &response{ListContainer: list}, nil
}

func toContainer(info container.Info) *pb.ContainerDataProto {
	data := &pb.ContainerDataProto{
		ContainerID: &info.ID, Metadata: toPairs(info.Metadata), ContainerPath: new("containers/" + info.Folder()),
		BytesUsed: &info.Bytes, BlockCount: &info.Blocks, State: pb.ContainerDataProto_State(info.State).Enum(),
		ContainerType: pb.ContainerType_KeyValueContainer.Enum(),
	}
	if container.IsTable(info.ID) {
		data.Metadata = append(data.Metadata, &pb.KeyValue{Key: new(regionKey), Value: new(strconv.Itoa(int(info.Owner)))})
	}
	return data
}

func (c *call) checksumInfo(*pb.GetContainerChecksumInfoRequestProto) (*response, error) {
	tree, err := c.store.Tree(c.stream.Context(), c.id)
	if err != nil {
		return nil, err
	}
	info, err := proto.Marshal(&pb.ContainerChecksumInfo{ContainerID: &c.id, ContainerMerkleTree: toTree(tree)})
	return &response{GetContainerChecksumInfo: &pb.GetContainerChecksumInfoResponseProto{ContainerID: &c.id, ContainerChecksumInfo: info}}, err
}

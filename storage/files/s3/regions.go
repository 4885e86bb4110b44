package s3

import (
	"net/http"
	"regexp"

	"github.com/minio/minio-go/v7"
)

// A client signs its requests for one region or, if that is "", asks the store for it.
type client struct {
	minio.Core
	region string
}

var regionName = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}$`)

func (s *System) newClient(region string) (*client, error) {
	options := s.options
	options.Region = region
	core, err := minio.NewCore(s.host, &options)
	if err != nil {
		return nil, err
	}
	return &client{*core, region}, nil
}

func (s *System) clientOf(bucket string) *client {
	if own, ok := s.elsewhere.Load(bucket); ok {
		return own.(*client)
	}
	return s.usual
}

// follow reports whether a refusal of a request by used says that the bucket is in another
// region, to which its later requests then go. The library follows no redirect, and takes
// a bucket whose region the user may not ask for to be in us-east-1.
func (s *System) follow(bucket string, used *client, refusal error) bool {
	reply := replyOf(refusal)
	switch reply.StatusCode {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest, http.StatusForbidden:
	default:
		return false
	}
	if reply.Region == used.region || !regionName.MatchString(reply.Region) {
		return false
	}
	there, err := s.newClient(reply.Region)
	if err == nil {
		s.elsewhere.Store(bucket, there)
	}
	return err == nil
}

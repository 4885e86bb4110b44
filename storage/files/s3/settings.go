package s3

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

const amazon = "https://s3.amazonaws.com"

// Settings say where a store is, and who calls it. What is left out comes from the
// environment, as for Amazon's own tools. Their JSON is part of the locations file.
type Settings struct {
	// Endpoint is a URL, or HOST[:PORT] for HTTPS.
	Endpoint string `json:"endpoint"`
	// Region is asked of the store if it is unknown.
	Region string `json:"region"`
	// Addressing is "path", "virtual", or "" for what the endpoint usually wants.
	Addressing string `json:"addressing"`

	// At most one source of credentials is named: keys, a profile of the shared
	// credentials file, the role of the machine or container, or none at all.
	AccessKey    files.Secret `json:"access_key"`
	SecretKey    files.Secret `json:"secret_key"`
	SessionToken files.Secret `json:"session_token"`
	Profile      string       `json:"profile"`
	InstanceRole bool         `json:"instance_role"`
	Anonymous    bool         `json:"anonymous"`
}

// ChosenEndpoint returns the endpoint that the settings or the environment name, or "".
func (s Settings) ChosenEndpoint() string {
	return cmp.Or(s.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
}

// ParseEndpoint checks an endpoint. Its error does not repeat it: it may hold a password.
func ParseEndpoint(endpoint string) (*url.URL, error) {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(strings.TrimSuffix(endpoint, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.String() != u.Scheme+"://"+u.Host {
		return nil, invalid("an S3 endpoint is http:// or https://, a host and perhaps a port")
	}
	return u, nil
}

func invalid(message string) error { return sqlerr.New(sqlerr.InvalidParameterValue, "%s", message) }

var addressings = map[string]minio.BucketLookupType{"": minio.BucketLookupAuto, "path": minio.BucketLookupPath, "virtual": minio.BucketLookupDNS}

// Check finds the settings that contradict each other.
func (s Settings) Check() error {
	sources := 0
	for _, named := range []bool{s.AccessKey != "", s.Profile != "", s.InstanceRole, s.Anonymous} {
		if named {
			sources++
		}
	}
	_, known := addressings[s.Addressing]
	switch {
	case !known:
		return invalid(`addressing is "path" or "virtual"`)
	case (s.AccessKey == "") != (s.SecretKey == "") || s.SessionToken != "" && s.AccessKey == "":
		return invalid("an access key and a secret key are needed together")
	case sources > 1:
		return invalid("give only one of keys, profile, instance_role and anonymous")
	}
	_, err := ParseEndpoint(cmp.Or(s.Endpoint, amazon))
	return err
}

// New returns the store that settings describe. It makes no request, and needs no closing.
func New(settings Settings) (*System, error) {
	endpoint, err := ParseEndpoint(cmp.Or(settings.ChosenEndpoint(), amazon))
	if err = cmp.Or(settings.Check(), err); err != nil {
		return nil, err
	}
	s := &System{endpoint: endpoint.String(), host: endpoint.Host, slots: make(chan struct{}, maxRequests), timing: usualTiming}
	s.options = minio.Options{
		Creds: credentials.New(watchedProvider{settings.provider(), s}), Secure: endpoint.Scheme == "https",
		BucketLookup: addressings[settings.Addressing], Transport: storeTransport(),
		MaxRetries: 1, // the library would not retry a reply that is cut short
	}
	if s.usual, err = s.newClient(cmp.Or(settings.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))); err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the S3 endpoint %s: %w", endpoint, err)
	}
	return s, nil
}

// provider asks a metadata service only if the settings say so.
func (s Settings) provider() credentials.Provider {
	switch {
	case s.AccessKey != "" || s.Anonymous:
		return &credentials.Static{Value: credentials.Value{
			AccessKeyID: string(s.AccessKey), SecretAccessKey: string(s.SecretKey), SessionToken: string(s.SessionToken),
			SignerType: credentials.SignatureV4,
		}}
	case s.Profile != "":
		return &credentials.FileAWSCredentials{Profile: s.Profile}
	case s.InstanceRole:
		return &credentials.IAM{Client: &http.Client{Timeout: usualTiming.stall}}
	}
	return &credentials.Chain{Providers: []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}}
}

// A watchedProvider tells its System which secrets to keep out of errors.
type watchedProvider struct {
	credentials.Provider
	system *System
}

func (p watchedProvider) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := p.Provider.RetrieveWithCredContext(cc)
	if err != nil {
		// The cause is left out, as a parser's may quote the line that holds a key.
		return value, sqlerr.New(sqlerr.InsufficientPrivilege, "could not get credentials for %s from the profile or the instance role", p.system.endpoint)
	}
	p.system.secret.Lock()
	defer p.system.secret.Unlock()
	p.system.secret.Value = value
	return value, nil
}

// storeTransport is shared, so that a System has no connections of its own to close.
var storeTransport = sync.OnceValue(func() *http.Transport {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkAddress(address) }}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, DisableCompression: true,
		MaxIdleConnsPerHost: maxRequests, IdleConnTimeout: 15 * time.Second, TLSHandshakeTimeout: usualTiming.stall,
	}
})

var errLinkLocal = errors.New("a link-local address is not an object store")

// checkAddress keeps an endpoint that a broker's caller chose away from the addresses
// at which clouds serve a machine its secrets.
func checkAddress(address string) error {
	if at, err := netip.ParseAddrPort(address); err == nil && at.Addr().Unmap().IsLinkLocalUnicast() {
		return errLinkLocal
	}
	return nil
}

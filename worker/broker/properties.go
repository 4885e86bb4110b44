package broker

import (
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/mount"
	"github.com/querndb/quern/storage/files/s3"
)

// Confined returns a Config.Files that reaches the stores of table only as confine
// allows, with the credentials that a caller sends in place of the worker's own.
func Confined(table *mount.Table, confine func(files.System) files.System) func(map[string]string) files.System {
	return func(properties map[string]string) files.System {
		return confine(table.With(func(path string, settings *mount.Settings) error {
			if files.Scheme(path) == "s3" {
				return adjustS3(&settings.Settings, properties)
			}
			return adjustHDFS(path, settings, properties)
		}))
	}
}

// adjustS3 lets a caller name an endpoint only where the worker has none, and then
// never signs for it with the worker's credentials.
func adjustS3(settings *s3.Settings, properties map[string]string) error {
	own, endpoint := settings.ChosenEndpoint(), properties["fs.s3a.endpoint"]
	access, secret := properties["fs.s3a.access.key"], properties["fs.s3a.secret.key"]
	if endpoint != "" && own != "" && !sameHost(endpoint, own) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "fs.s3a.endpoint is not the endpoint that this broker has for the bucket")
	}
	if isCallers := endpoint != "" && own == ""; isCallers || access != "" || secret != "" {
		*settings = s3.Settings{
			Endpoint: own, Region: settings.Region, Addressing: settings.Addressing, Anonymous: access == "",
			AccessKey: files.Secret(access), SecretKey: files.Secret(secret), SessionToken: files.Secret(properties["fs.s3a.session.token"]),
		}
		if isCallers {
			settings.Endpoint = endpoint
		}
	}
	return nil
}

func sameHost(a, b string) bool {
	first, errA := s3.ParseEndpoint(a)
	second, errB := s3.ParseEndpoint(b)
	return errA == nil && errB == nil && strings.EqualFold(first.Host, second.Host)
}

// adjustHDFS takes from a caller the user and the NameNodes that the worker has not set.
func adjustHDFS(path string, settings *mount.Settings, properties map[string]string) error {
	switch properties["hadoop.security.authentication"] {
	case "", "simple":
	case "kerberos":
		return sqlerr.Unsupported("Kerberos authentication to HDFS")
	default:
		return sqlerr.New(sqlerr.InvalidParameterValue, "hadoop.security.authentication must be simple")
	}
	if settings.User == "" {
		settings.User = properties["username"]
	}
	_, service, _ := files.SplitURL(path)
	nodes := properties["dfs.ha.namenodes."+service]
	if nodes == "" || len(settings.NameNodes) > 0 || strings.Contains(service, ":") {
		return nil
	}
	for node := range strings.SplitSeq(nodes, ",") {
		key := "dfs.namenode.rpc-address." + service + "." + strings.TrimSpace(node)
		if properties[key] == "" {
			return sqlerr.New(sqlerr.InvalidParameterValue, "the property %q is missing", key)
		}
		settings.NameNodes = append(settings.NameNodes, properties[key])
	}
	return nil
}

package mount

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/querndb/quern/internal/jsonfile"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/s3"
)

// LocationsVariable is the environment variable that names the locations file.
const LocationsVariable = "QUERN_LOCATIONS"

const locationsVersion = 1

// Settings say how a location is reached. Each store takes the part that is for it.
type Settings struct {
	s3.Settings
	// User and NameNodes are for HDFS.
	User      string   `json:"user"`
	NameNodes []string `json:"namenodes"`
	// TLS says that a broker is a worker that has certificates. Properties are sent to it.
	TLS        bool                    `json:"tls"`
	Properties map[string]files.Secret `json:"properties"`
}

// Locations are settings by the path that they hold for, with all below it. A key such
// as "s3://" stands for every path of a scheme.
type Locations map[string]Settings

// For returns the settings of the nearest location that holds path.
func (l Locations) For(path string) Settings {
	for at := path; ; at = files.Parent(at) {
		if settings, ok := l[at]; ok {
			return settings
		}
		if files.Parent(at) == at {
			return l[files.Scheme(path)+"://"]
		}
	}
}

// ReadLocations reads a locations file. With no path there are none. No error quotes a
// setting's value.
func ReadLocations(path string) (Locations, error) {
	if path == "" {
		return nil, nil
	}
	var locations Locations
	text, err := os.ReadFile(path)
	if err == nil {
		locations, err = parseLocations(text)
	}
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the locations file %q: %v", path, err)
	}
	return locations, nil
}

func parseLocations(text []byte) (Locations, error) {
	var file struct {
		Version   int       `json:"version"`
		Locations Locations `json:"locations"`
	}
	switch err := jsonfile.Decode(text, &file); {
	case err != nil:
		return nil, err
	case file.Version != locationsVersion:
		return nil, fmt.Errorf(`it must have "version": %d`, locationsVersion)
	}
	locations := make(Locations, len(file.Locations))
	for name, settings := range file.Locations {
		key, err := locationKey(name)
		if err != nil {
			return nil, err
		}
		if _, twice := locations[key]; twice {
			return nil, fmt.Errorf("%q is there twice", key)
		}
		if err := settings.Check(); err != nil {
			return nil, fmt.Errorf("%q: %w", key, err)
		}
		locations[key] = settings
	}
	return locations, nil
}

func locationKey(name string) (string, error) {
	if !files.IsRemote(name) || files.Scheme(name) == "file" {
		return "", errors.New("a location is a URL, such as s3://bucket/folder, or s3:// for all")
	}
	if strings.HasSuffix(name, "://") {
		some, err := files.Absolute(name + "any")
		return files.Scheme(some) + "://", err
	}
	return files.Absolute(name)
}

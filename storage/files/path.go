package files

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
)

var urlStart = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// Scheme returns a URL's scheme in lower case, or "" for a local path.
func Scheme(path string) string {
	if !strings.Contains(path, "://") {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(urlStart.FindString(path), "://"))
}

// Absolute turns what a user wrote into a path: a local one is resolved against
// the working directory and cleaned, and a file URL becomes a local path.
func Absolute(path string) (string, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "invalid file name %q", path)
	}
	switch Scheme(path) {
	case "":
	case "file":
		path = path[len("file://"):]
	default:
		return strings.TrimSuffix(path, "/"), nil
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", failure("resolve", path, err)
	}
	return filepath.ToSlash(absolute), nil
}

// Join returns the path of name within folder. Unlike path.Join it keeps URLs whole.
func Join(folder, name string) string { return strings.TrimSuffix(folder, "/") + "/" + name }

// Base returns the last part of path.
func Base(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// Parent returns the folder that holds path.
func Parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 1)] }

// Within reports whether path is folder or lies below it, by their text alone.
func Within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

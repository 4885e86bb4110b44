package files

import (
	"crypto/rand"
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

// IsRemote reports whether path, which is absolute, is reached over a network.
func IsRemote(path string) bool { return Scheme(path) != "" }

// SplitURL returns the parts of scheme://authority/rest. They are taken literally:
// '%', '?' and '#' are ordinary characters.
func SplitURL(path string) (scheme, authority, rest string) {
	_, rest, _ = strings.Cut(path, "://")
	authority, rest, _ = strings.Cut(rest, "/")
	return Scheme(path), authority, rest
}

// Absolute turns what a user wrote into a path: a local one is resolved against
// the working directory and cleaned, a file URL becomes a local path, and other
// URLs get the one spelling of their scheme.
func Absolute(path string) (string, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "invalid file name %q", path)
	}
	switch Scheme(path) {
	case "":
	case "file":
		path = path[len("file://"):]
	default:
		return absoluteURL(path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", Failure("resolve", path, err)
	}
	return filepath.ToSlash(absolute), nil
}

func absoluteURL(path string) (string, error) {
	scheme, authority, rest := SplitURL(path)
	if scheme == "s3a" {
		scheme = "s3"
	}
	// A key may hold a slash, so the '@' after it is not always in the authority.
	_, port, hasPort := strings.Cut(authority, ":")
	isLogin := hasPort && strings.Contains(rest, "@") && (scheme == "s3" || strings.Trim(port, "0123456789") != "" && authority[0] != '[')
	if isLogin || strings.Contains(authority, "@") {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "a %s:// location must not hold credentials", scheme).
			WithHint("Put them in the environment, or in the file of --locations.")
	}
	if authority == "" {
		return "", sqlerr.New(sqlerr.InvalidParameterValue, "the location %q names no bucket or host", path)
	}
	return strings.TrimRight(scheme+"://"+authority+"/"+rest, "/"), nil
}

// TemporaryPrefix starts the names of files and folders that are not yet published.
// Tables pass over them.
const TemporaryPrefix = ".quern-"

// Temporary returns a new hidden path in folder.
func Temporary(folder string) string { return Join(folder, TemporaryPrefix+rand.Text()) }

// Join returns the path of name within folder. Unlike path.Join it keeps URLs whole.
func Join(folder, name string) string { return strings.TrimSuffix(folder, "/") + "/" + name }

// Base returns the last part of path.
func Base(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// Parent returns the folder that holds path. A root, such as a bucket, is its own.
func Parent(path string) string {
	if scheme, _, rest := SplitURL(path); scheme != "" && rest == "" {
		return path
	}
	return path[:max(strings.LastIndexByte(path, '/'), 1)]
}

// Within reports whether path is folder or lies below it, by their text alone.
func Within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// SameSystem reports whether both paths are local, or share a scheme and an authority.
func SameSystem(a, b string) bool {
	schemeA, authorityA, _ := SplitURL(a)
	schemeB, authorityB, _ := SplitURL(b)
	return schemeA == schemeB && authorityA == authorityB
}

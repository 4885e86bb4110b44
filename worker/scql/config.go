package scql

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/jsonfile"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/worker/scql/graph"
	"github.com/querndb/quern/worker/scql/link"
)

// FileVersion is the version of the party file's format.
const FileVersion = 1

// A PartyFile is the JSON that says who a party is, whom it trusts and what it offers.
// Relative paths start at the file's folder.
type PartyFile struct {
	Version int `json:"version"`
	// KeyFile holds the party's private key.
	KeyFile string `json:"key_file,omitempty"`
	// CredentialFile holds what callers must send in the Credential header.
	CredentialFile string         `json:"credential_file,omitempty"`
	Parties        []TrustedParty `json:"parties,omitempty"`
	Tables         []OfferedTable `json:"tables,omitempty"`
	// Callbacks are the URLs at or under which reports may be posted.
	Callbacks []string `json:"callbacks,omitempty"`
	// DumpDir is the folder under which DumpFile may write.
	DumpDir string `json:"dump_dir,omitempty"`
}

// A TrustedParty is one with which jobs may be run.
type TrustedParty struct {
	Code      string `json:"party_code"`
	PublicKey string `json:"public_key"`
}

// An OfferedTable is one that plans may name.
type OfferedTable struct {
	// Name is DB.TABLE, as plans spell it.
	Name string `json:"name"`
	// Relation is the NAME or SCHEMA.NAME of a table or view in the coordinator's catalog,
	// and User the role that reads it; "" is the first superuser.
	Relation string `json:"relation,omitempty"`
	User     string `json:"user,omitempty"`
	// Path is a file, folder or glob. With neither it nor Relation, the table is the one
	// named TABLE in the worker's folder of tables.
	Path    string            `json:"path,omitempty"`
	Format  plan.Format       `json:"format,omitempty"`
	Options map[string]string `json:"options,omitempty"`
	// Writable lets InsertTable add Parquet files to the folder at Path.
	Writable bool `json:"writable,omitempty"`
}

// A Party is a PartyFile that has been read. The zero value has no key, trusts nobody,
// offers nothing and asks for no credential.
type Party struct {
	key        ed25519.PrivateKey
	credential string
	trusted    map[string]ed25519.PublicKey
	callbacks  []*url.URL
	offer      graph.Offer
	secrets    []string
}

// HasCredential reports whether callers must prove themselves.
func (p *Party) HasCredential() bool { return p.credential != "" }

// SecretFiles returns the paths of the key and the credential.
func (p *Party) SecretFiles() []string { return p.secrets }

// LoadParty reads a party file. tables is the worker's folder of tables, or "".
func LoadParty(path, tables string) (party Party, err error) {
	var file PartyFile
	text, err := os.ReadFile(path)
	if err == nil {
		err = jsonfile.Decode(text, &file)
	}
	if err == nil {
		party, err = file.load(filepath.Dir(path), tables)
	}
	if err != nil {
		return Party{}, sqlerr.New(sqlerr.InvalidParameterValue, "the party file %q: %v", path, err)
	}
	return party, nil
}

func (f *PartyFile) load(dir, tables string) (p Party, err error) {
	if f.Version != FileVersion {
		return p, fmt.Errorf(`"version" must be %d`, FileVersion)
	}
	if p.key, err = readKey(resolve(dir, f.KeyFile)); err != nil {
		return p, err
	}
	if p.credential, err = ReadCredential(resolve(dir, f.CredentialFile)); err != nil {
		return p, err
	}
	p.secrets = slices.DeleteFunc([]string{resolve(dir, f.KeyFile), resolve(dir, f.CredentialFile)}, func(path string) bool { return path == "" })
	p.trusted = map[string]ed25519.PublicKey{}
	for _, party := range f.Parties {
		if p.trusted[party.Code] != nil {
			return p, fmt.Errorf("party %q is listed twice", party.Code)
		}
		if p.trusted[party.Code], err = link.ParsePublicKey(party.PublicKey); err != nil {
			return p, fmt.Errorf("the key of party %q is %w", party.Code, err)
		}
	}
	for _, text := range f.Callbacks {
		allowed, err := parseCallback(text)
		if err != nil {
			return p, err
		}
		p.callbacks = append(p.callbacks, allowed)
	}
	p.offer = graph.Offer{Tables: map[string]graph.Table{}, TablesDir: tables, DumpDir: resolve(dir, f.DumpDir)}
	for _, table := range f.Tables {
		if err := table.addTo(&p.offer, dir); err != nil {
			return p, fmt.Errorf("table %q %w", table.Name, err)
		}
	}
	return p, nil
}

func (t OfferedTable) addTo(offer *graph.Offer, dir string) error {
	name := strings.ToLower(t.Name)
	_, twice := offer.Tables[name]
	switch {
	case strings.Count(name, ".") != 1:
		return errors.New("must be named as DB.TABLE")
	case twice:
		return errors.New("is listed twice")
	case t.Relation != "" && (t.Path != "" || t.Format != "" || t.Options != nil || t.Writable):
		return errors.New(`has a "relation", and so takes only "user" besides`)
	case t.Relation != "":
		relation := planner.Name{Name: t.Relation}
		if schema, rest, ok := strings.Cut(t.Relation, "."); ok {
			relation = planner.Name{Schema: schema, Name: rest}
		}
		offer.Tables[name] = graph.Table{Spec: storage.Spec{Name: name}, Relation: relation, User: t.User}
		return nil
	case t.User != "":
		return errors.New(`has a "user" but no "relation"`)
	case t.Path == "" && (offer.TablesDir == "" || t.Writable):
		return errors.New(`needs a "path" or a "relation"`)
	}
	table := graph.Table{Spec: storage.Spec{Name: name, Format: t.Format, Options: t.Options}, Writable: t.Writable}
	if t.Path != "" {
		table.Paths = []string{resolve(dir, t.Path)}
	}
	offer.Tables[name] = table
	return nil
}

// resolve makes a path absolute, starting at dir. It leaves "" and URLs alone.
func resolve(dir, path string) string {
	if path == "" || files.Scheme(path) != "" || filepath.IsAbs(path) {
		return path
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return filepath.Join(dir, path)
}

func readKey(path string) (ed25519.PrivateKey, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := link.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("%q is %w", path, err)
	}
	return key, nil
}

// ReadCredential returns the text of a file without the space around it; "" for no file.
func ReadCredential(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := os.ReadFile(path)
	credential := strings.TrimSpace(string(text))
	if err == nil && credential == "" {
		err = fmt.Errorf("the credential file %q is empty", path)
	}
	return credential, err
}

package textfile

import (
	"encoding/json"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
)

// ReadOptions are the options of every text format. What is zero is inferred.
type ReadOptions struct {
	Coding
	Order infer.DateOrder
	// Types are the columns whose type the user chose.
	Types []types.Field

	wholeSample bool
}

// TakeReadOptions takes the options that every text format has.
func TakeReadOptions(options *format.Options) ReadOptions {
	o := ReadOptions{
		Coding: TakeCoding(options),
		Order:  infer.DateOrder(options.Choice([]string{string(infer.DayFirst), string(infer.MonthFirst)}, "date_order")),
		Types:  options.Fields("types"),
	}
	o.wholeSample = options.Choice([]string{"-1"}, "sample_size") != ""
	return o
}

// TakeCoding takes the options compression and encoding.
func TakeCoding(options *format.Options) Coding {
	c := Coding{Compression: takeCompression(options)}
	if name, found := options.Text("encoding"); found {
		if c.Encoding = encodingNamed(name); c.Encoding == "" {
			options.Refuse("encoding", "must name an encoding such as 'utf-8', 'utf-16le' or 'windows-1252', not %q", name)
		}
	}
	return c
}

func takeCompression(options *format.Options) string {
	return options.Choice([]string{None, Gzip, Zstd}, "compression")
}

// encodingNamed returns the usual name of an encoding, or "" if there is none such.
func encodingNamed(name string) string {
	respell := strings.NewReplacer("win125", "windows-125", "utf16", "utf-16", "latin-1", "latin1")
	encoding, err := htmlindex.Get(respell.Replace(strings.ToLower(name)))
	if err != nil {
		return ""
	}
	if name, err = htmlindex.Name(encoding); err != nil || name == "replacement" {
		return ""
	}
	return name
}

// ReadingOption is the one entry of a text file's plan.File.Options.
const ReadingOption = "reading"

// SetReading records in file what its reader needs to know.
func SetReading(file *plan.File, reading any) error {
	encoded, err := json.Marshal(reading)
	file.Options = map[string]string{ReadingOption: string(encoded)}
	return err
}

// GetReading is the reverse of SetReading.
func GetReading(file *plan.File, reading any) error {
	if err := json.Unmarshal([]byte(file.Options[ReadingOption]), reading); err != nil {
		return sqlerr.New(sqlerr.Internal, "the plan does not say how to read %q: %w", file.Path, err)
	}
	return nil
}

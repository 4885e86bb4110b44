// Package suite generates and reads benchmark suites. A suite is a folder:
//
//	tables/NAME.parquet   the data
//	queries/q01.sql       one query a file; after a line "-- In DuckDB:", DuckDB's spelling
//	answers/q01.json      DuckDB's answers, filled in on demand
package suite

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/bench/internal/answer"
	"github.com/querndb/quern/bench/internal/duck"
)

// A Suite is some or all of the queries in a folder.
type Suite struct {
	Dir     string
	Queries []Query
}

// A Query is one statement and its right answer.
type Query struct {
	Name string
	// DuckSQL is SQL, unless DuckDB needs other words for it.
	SQL, DuckSQL string
	Answer       *answer.Answer
}

// Name is the name of the suite's folder.
func (s *Suite) Name() string { return filepath.Base(s.Dir) }

// Tables is the folder that holds the suite's data.
func (s *Suite) Tables() string { return filepath.Join(s.Dir, "tables") }

// Open reads the suite in dir. The selection lists queries by name, number or
// range, as in "1,q05,10-12"; the empty one takes them all.
func Open(ctx context.Context, dir, selection string, opts duck.Options) (*Suite, error) {
	names, err := selectQueries(dir, selection)
	if err != nil {
		return nil, err
	}
	s := &Suite{Dir: dir}
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(dir, "queries", name+".sql"))
		if err != nil {
			return nil, err
		}
		spellings := strings.Split(string(text), "\n-- In DuckDB:\n")
		const ends = "; \t\r\n"
		q := Query{Name: name, SQL: strings.TrimRight(spellings[0], ends), DuckSQL: strings.TrimRight(spellings[len(spellings)-1], ends)}
		q.Answer = s.cachedAnswer(q)
		s.Queries = append(s.Queries, q)
	}
	return s, s.fillAnswers(ctx, opts)
}

func selectQueries(dir, selection string) (names []string, err error) {
	if selection == "" {
		paths, _ := filepath.Glob(filepath.Join(dir, "queries", "*.sql"))
		if len(paths) == 0 {
			return nil, fmt.Errorf("no queries in %s: make the suite with \"qbench data\"", dir)
		}
		for _, path := range paths {
			names = append(names, strings.TrimSuffix(filepath.Base(path), ".sql"))
		}
		return names, nil
	}
	for item := range strings.SplitSeq(selection, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(strings.TrimPrefix(from, "q"), 10, 16)
		last, errLast := strconv.ParseUint(strings.TrimPrefix(to, "q"), 10, 16)
		if errFirst != nil || errLast != nil || first > last {
			names = append(names, item)
			continue
		}
		for n := int(first); n <= int(last); n++ {
			names = append(names, queryName(n))
		}
	}
	return names, nil
}

func queryName(number int) string { return fmt.Sprintf("q%02d", number) }

func (s *Suite) answerPath(q Query) string { return filepath.Join(s.Dir, "answers", q.Name+".json") }

// cachedAnswer returns nil unless an answer to this very text is stored.
func (s *Suite) cachedAnswer(q Query) *answer.Answer {
	var stored Query
	data, err := os.ReadFile(s.answerPath(q))
	if err != nil || json.Unmarshal(data, &stored) != nil || cmp.Or(stored.DuckSQL, stored.SQL) != q.DuckSQL {
		return nil
	}
	return stored.Answer
}

func (s *Suite) fillAnswers(ctx context.Context, opts duck.Options) error {
	if !slices.ContainsFunc(s.Queries, func(q Query) bool { return q.Answer == nil }) {
		return nil
	}
	db, err := duck.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Mount(ctx, s.Tables()); err != nil {
		return err
	}
	for i := range s.Queries {
		q := &s.Queries[i]
		if q.Answer != nil {
			continue
		}
		if q.Answer, err = db.Answer(ctx, q.DuckSQL); err != nil {
			return fmt.Errorf("%s %s: %w", s.Name(), q.Name, err)
		}
		data, err := json.Marshal(q)
		if err != nil {
			return err
		}
		if err := writeFile(s.answerPath(*q), data); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

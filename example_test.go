package quern_test

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/querndb/quern"
)

func Example() {
	db, err := sql.Open("quern", "")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	rows, err := db.Query(`SELECT n % 3, sum(n) FROM generate_series(1, $1) g(n) GROUP BY 1 ORDER BY 1`, 1000)
	if err != nil {
		log.Fatal(err)
	}
	defer rows.Close()
	for rows.Next() {
		var remainder, sum int64
		if err := rows.Scan(&remainder, &sum); err != nil {
			log.Fatal(err)
		}
		fmt.Println(remainder, sum)
	}
	if err := rows.Err(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 0 166833
	// 1 167167
	// 2 166500
}

// Each data file in a folder is a table.
func ExampleNewConnector() {
	folder, err := os.MkdirTemp("", "tables")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if err := os.WriteFile(filepath.Join(folder, "sales.csv"), []byte("city,units\nOslo,3\nLima,5\nOslo,4\n"), 0o600); err != nil {
		log.Fatal(err)
	}

	connector, err := quern.NewConnector(quern.Config{Tables: folder, Threads: 2, Memory: 256 << 20})
	if err != nil {
		log.Fatal(err)
	}
	db := sql.OpenDB(connector)
	defer db.Close()

	var units int
	if err := db.QueryRow(`SELECT sum(units) FROM sales WHERE city = ANY ($1)`, []string{"Oslo", "Pune"}).Scan(&units); err != nil {
		log.Fatal(err)
	}
	fmt.Println(units)
	// Output: 7
}

func ExampleError() {
	db, err := sql.Open("quern", "")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	_, err = db.Exec("SELECT 1 / 0")
	if failure, ok := errors.AsType[*quern.Error](err); ok {
		fmt.Println(failure.Code, failure.Message)
	}
	// Output: 22012 division by zero
}

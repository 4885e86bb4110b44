module example.com/clients

go 1.26.0

require (
	github.com/apache/arrow-adbc/go/adbc v1.8.0
	github.com/apache/arrow-go/v18 v18.9.0
	github.com/jackc/pgx/v5 v5.13.0
	github.com/querndb/quern v0.0.0
)

replace github.com/querndb/quern => ../../..

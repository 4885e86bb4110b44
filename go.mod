module github.com/querndb/quern

go 1.26.0

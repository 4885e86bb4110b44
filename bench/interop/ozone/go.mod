module example.com/ozone

go 1.26.0

// Quern is required only for the versions of its dependencies. None of its code is linked.
require github.com/querndb/quern v0.0.0

replace github.com/querndb/quern => ../../..

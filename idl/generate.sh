#!/bin/sh
# Regenerates the Go packages in this folder. It needs thrift (0.22 or newer) and
# protoc on the PATH; conda-forge has them as thrift-compiler and libprotobuf.
set -eu
cd "$(dirname "$0")"
module=github.com/querndb/quern/idl

tools=$(mktemp -d)
trap 'rm -r "$tools"' EXIT
GOBIN=$tools go install google.golang.org/protobuf/cmd/protoc-gen-go
GOBIN=$tools go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

for file in *.thrift; do
	thrift -nowarn -out . --gen "go:package_prefix=$module/,skip_remote" "$file"
done
rm ./*/*-consts.go
gofmt -w .

PATH=$tools:$PATH protoc -I .. --go_out=. --go_opt=module=$module --go-grpc_out=. --go-grpc_opt=module=$module ../idl/*.proto ../idl/scql/*.proto

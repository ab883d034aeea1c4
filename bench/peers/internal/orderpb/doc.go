// Package orderpb is the struct of the object and call rows, and the service of
// the call rows, as the generators of protobuf, gRPC and drpc write them.
package orderpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative order.proto
//go:generate protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. --go-drpc_out=paths=source_relative,json=false:. service.proto

// Package orderpb is the struct of the object rows, as protobuf's generator writes it.
package orderpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative order.proto

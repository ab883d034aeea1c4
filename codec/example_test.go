package codec_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/skeinmq/skein/codec"
)

func ExampleMessage() {
	m := codec.Text("hello")
	m.Destination = "queue:orders"
	m.SetProperty("region", codec.StringValue("eu"))
	data, err := codec.Marshal(m)
	if err != nil {
		log.Fatal(err)
	}

	got, err := codec.Unmarshal(data)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(got.Destination, got.Priority(), got.Property("region"))
	fmt.Println(got.Text())
	// Output:
	// queue:orders 4 eu
	// hello <nil>
}

func ExampleValue() {
	var m codec.Message
	m.SetProperty("quantity", codec.StringValue("12"))
	m.SetProperty("price", codec.FloatValue(9.5))

	fmt.Println(m.Property("quantity").AsInt())
	fmt.Println(m.Property("price").AsInt())
	fmt.Println(m.Property("weight").AsInt())
	// Output:
	// 12 <nil>
	// 0 cannot convert float to int
	// 0 no such value
}

func ExampleType() {
	var m codec.Message
	m.SetProperty("urgent", codec.BoolValue(true))
	m.SetProperty("attempt", codec.IntValue(2))
	for name, v := range m.Properties() {
		fmt.Println(name, v.Type(), v)
	}
	// Output:
	// attempt int 2
	// urgent bool true
}

func ExampleKind() {
	fmt.Println(new(codec.Message).Kind(), codec.Bytes([]byte{1}).Kind(), codec.Stream(codec.IntValue(1)).Kind())
	// Output: none bytes stream
}

func ExampleMap() {
	m := codec.Map(map[string]codec.Value{"part": codec.StringValue("bolt"), "count": codec.IntValue(300)})
	entries, err := m.Map()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(entries["count"].AsInt())
	// Output: 300 <nil>
}

func ExampleObject() {
	type Order struct {
		Part  string `msgpack:"part"`
		Count int    `msgpack:"count"`
	}
	m, err := codec.Object(Order{Part: "bolt", Count: 300})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(codec.DecodeObject[Order](m))
	// Output: {bolt 300} <nil>
}

func ExampleExtension() {
	m, err := codec.Object(codec.Extension{Type: 7, Data: []byte{1, 2}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(codec.DecodeObject[codec.Extension](m))
	// Output: {7 [1 2]} <nil>
}

func ExampleFieldError() {
	m, err := codec.Object(map[string][]int{"Sizes": {1, 300}})
	if err != nil {
		log.Fatal(err)
	}
	_, err = codec.DecodeObject[struct{ Sizes []int8 }](m)
	fmt.Println(err)
	if field, ok := errors.AsType[*codec.FieldError](err); ok {
		fmt.Println(field.Path, errors.Is(err, codec.ErrConversion))
	}
	// Output:
	// body.Sizes[1]: cannot convert int 300 to int8
	// body.Sizes[1] true
}

func ExampleUnmarshalInto() {
	var data []byte
	var m codec.Message
	var ids []string
	for _, id := range []string{"a-1", "a-2"} {
		data, _ = codec.AppendObject(data[:0], &codec.Message{ID: id}, []int{1, 2})
		if err := codec.UnmarshalInto(data, &m); err != nil {
			fmt.Println(err)
		}
		ids = append(ids, m.ID) // a string never changes, though m and data do
	}
	fmt.Println(ids)
	// Output: [a-1 a-2]
}

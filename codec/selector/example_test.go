package selector_test

import (
	"errors"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/selector"
)

func ExampleSelector() {
	urgent, err := selector.Parse("region IN ('eu', 'uk') AND JMSPriority > 4")
	if err != nil {
		fmt.Println(err)
		return
	}

	m := codec.Text("restock")
	m.SetProperty("region", codec.StringValue("eu"))
	fmt.Println(urgent.Match(m))
	m.SetPriority(9)
	fmt.Println(urgent.Match(m))
	// Output:
	// false
	// true
}

func ExampleSyntaxError() {
	const text = "region != 'eu'"
	_, err := selector.Parse(text)
	if syntax, ok := errors.AsType[*selector.SyntaxError](err); ok {
		fmt.Printf("%s\n%*s %s\n", text, syntax.Column, "^", syntax.Reason)
	}
	// Output:
	// region != 'eu'
	//        ^ "!=" is not an operator: write <>
}

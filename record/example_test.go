package record_test

import (
	"fmt"

	"github.com/weir/weir/record"
)

func Example() {
	price := record.NewField("order.price")
	for _, line := range []string{`{"order":{"price":"12,50"}}`, `{"order":{"price":null}}`, `{"order":`} {
		row, readable := record.JSON.Parse(line)
		number, err := record.Numbers{}.Parse(row.Get(price).Text)
		fmt.Println(readable, number, err)
	}
	// Output:
	// true 12.5 <nil>
	// true 0 not a number
	// false 0 not a number
}

func ExampleParseAccessLog() {
	request, ok := record.ParseAccessLog(`::1 - - [05/Jan/2026:10:00:00 +0000] "GET /cart?id=7 HTTP/1.1" 503 -`)
	fmt.Println(ok, request.Path, request.Status, request.Bytes)
	// Output: true /cart 503 0
}

package shuffle

import "flag"

// The properties run from one seed, unless -rapid.seed gives another.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

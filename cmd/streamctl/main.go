// Streamctl stores streams of records, runs exactly-once jobs over them, and
// replays their history. Run `streamctl --help` for its commands.
package main

import "github.com/weir/weir/cli"

func main() { cli.Main() }
